package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/regent/regent/authority"
	"github.com/regent/regent/cluster"
	"github.com/regent/regent/ops/client"
	"github.com/regent/regent/services/identity"
	"github.com/regent/regent/services/mains"
)

// belong founds or joins a cluster, unless the folder has done so before.
func belong(ctx context.Context, config Config, folder *cluster.Folder, db *authority.DB) error {
	switch {
	case cluster.Joined(config.DataDir):
		return resume(ctx, config, folder, db)
	case config.Join != "":
		return join(ctx, config, folder, db)
	}
	// A claimed database is what stops a wiped main from founding a rival.
	if err := db.Check(ctx, ""); err != nil {
		return fmt.Errorf("cannot found a cluster: %w", err)
	}
	return folder.Found(string(config.Name), config.Advertise)
}

// resume starts also while the database is away, since Raft and status need none.
func resume(ctx context.Context, config Config, folder *cluster.Folder, db *authority.DB) error {
	if config.Join != "" {
		token, err := identity.ParseToken(config.Join, cluster.RoleMain)
		if err != nil {
			return err
		}
		if ca, err := folder.CA(); err != nil {
			return err
		} else if !token.Names(ca) {
			return fmt.Errorf("%s belongs to another cluster than the token; join with an empty data folder", config.DataDir)
		}
	}
	if err := folder.Place(string(config.Name), config.Advertise); err != nil {
		return err
	}
	roster, err := folder.Roster()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if err := db.Check(ctx, roster.Cluster); errors.Is(err, authority.ErrForeign) {
		return err
	}
	return nil
}

func join(ctx context.Context, config Config, folder *cluster.Folder, db *authority.DB) error {
	token, err := identity.ParseToken(config.Join, cluster.RoleMain)
	if err != nil {
		return err
	}
	owner, err := db.Owner(ctx)
	if err != nil {
		return fmt.Errorf("cannot join: %w", err)
	}
	leader := client.New(client.Config{Mains: token.Mains, TLS: token.TLS()})
	defer leader.Close()
	err = folder.Join(ctx, func(request []byte) (cluster.Admission, error) {
		return client.Post[cluster.Admission](ctx, leader, client.Path("cluster", "mains"), mains.Join{
			Claim: identity.Claim{Secret: token.Secret, Request: request}, Name: config.Name, Address: config.Advertise, DatabaseOwner: owner,
			Versions: cluster.OwnVersions(),
		})
	})
	if err != nil {
		return fmt.Errorf("cannot join: %w", err)
	}
	return nil
}

// advertised returns where others reach this main. For a wildcard listener that
// is the host's address, if it has just one.
func advertised(config Config, bound *net.TCPAddr) (string, error) {
	if config.Advertise != "" {
		if err := cluster.CheckAddress(config.Advertise); err != nil {
			return "", fmt.Errorf("--advertise %w", err)
		}
		return config.Advertise, nil
	}
	host, _, err := net.SplitHostPort(config.Listen)
	if err == nil && bound.IP.IsUnspecified() {
		host, err = onlyAddress()
	}
	return net.JoinHostPort(host, strconv.Itoa(bound.Port)), err
}

func onlyAddress() (string, error) {
	addresses, err := net.InterfaceAddrs()
	if err != nil {
		return "", err
	}
	var found []string
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.IP.IsGlobalUnicast() && network.IP.To4() != nil {
			found = append(found, network.IP.String())
		}
	}
	if len(found) != 1 {
		return "", fmt.Errorf("this host has the addresses %v; say where others reach it with --advertise HOST:PORT", found)
	}
	return found[0], nil
}
