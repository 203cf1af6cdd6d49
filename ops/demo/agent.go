package demo

import (
	"os"
	"os/exec"

	"github.com/regent/regent/ops/demo/standin"
	"github.com/regent/regent/qualify/rig"
)

// newBroker has the stand-in last on its PATH, so that a real claude comes first.
func (d *demo) newBroker() (*rig.Broker, error) {
	b, dir := d.rig.NewBroker("local"), d.path("stand-in")
	b.Env = append(b.Env, "PATH="+os.Getenv("PATH")+":"+dir)
	return b, standin.Install(dir, d.rig.Binary)
}

func agentHint() string {
	if path, err := exec.LookPath("claude"); err == nil {
		return "This runs your own " + path
	}
	return "With no Claude Code here, this runs a STAND-IN that has no model"
}
