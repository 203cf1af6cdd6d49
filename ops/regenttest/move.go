package regenttest

import "github.com/regent/regent/qualify/rig"

// Move has a main listen at another address from its next start on.
func Move(m *rig.Main, address string) {
	m.Listen, m.Address = address, address
	m.Argv = append(m.Argv, "--listen", address, "--advertise", address)
}
