package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/regent/regent/cluster"
)

// readDirFlag marks a command that reads a daemon's folder, and so takes those of
// that daemon's settings that it has flags for.
func readDirFlag(cmd *cobra.Command, dir *string, usage string) {
	cmd.Flags().StringVar(dir, "data-dir", "", usage)
	_ = cmd.MarkFlagDirname("data-dir")
	path := cmd.Flags().String("config", "", "a TOML `FILE` of settings")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := refuseEmpty(cmd, "config", "data-dir"); err != nil {
			return err
		}
		switch err := settle(cmd, flagOrEnv(*path, variableOf("config"))); {
		case err != nil:
			return err
		case *dir == "":
			return errors.New("--data-dir is missing")
		case strings.HasPrefix(*dir, "~"):
			return errors.New("data-dir begins with ~, which only a shell expands; give the whole path")
		}
		return nil
	}
}

// dataDirFlag is readDirFlag for a command that also writes there.
func dataDirFlag(cmd *cobra.Command, dir *string, usage string) {
	readDirFlag(cmd, dir, usage)
	read := cmd.PreRunE
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if err := read(cmd, args); err != nil {
			return err
		}
		return refuseOthersFolder(*dir)
	}
}

// refuseOthersFolder keeps root from leaving files that the folder's own daemon could not open.
func refuseOthersFolder(dir string) error {
	var folder syscall.Stat_t
	if foreign := os.Geteuid() == 0 && syscall.Stat(dir, &folder) == nil && folder.Uid != 0; !foreign {
		return nil
	}
	owner := strconv.Itoa(int(folder.Uid))
	if account, err := user.LookupId(owner); err == nil {
		owner = account.Username
	}
	return fmt.Errorf("%s belongs to %s, who could not open what root writes there; run this under `sudo -u %[2]s`, or give the folder to root", dir, owner)
}

// awaitFounding lets a command follow straight on a main's first start. It gives
// up silently, since what reads the folder next says what is wrong with it.
func (a *app) awaitFounding(ctx context.Context, dir string) {
	const (
		folderWait   = 2 * time.Second // a main makes its folder at once
		foundingWait = 30 * time.Second
	)
	for began, told := time.Now(), false; !cluster.Joined(dir) && ctx.Err() == nil && time.Since(began) < foundingWait; {
		if time.Since(began) > folderWait && !told {
			if _, err := os.ReadDir(dir); err != nil {
				return
			}
			told = true
			a.note("waiting for a main to found or join a cluster in " + dir)
		}
		cluster.Sleep(ctx, 50*time.Millisecond)
	}
}
