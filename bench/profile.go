package main

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/rig"
)

// profile repeats work while the server profiles itself. It follows a
// measurement, because profiling has a cost of its own.
func (b *bench) profile(name string, server *rig.Caddy, work func() error) error {
	if b.profiles == "" {
		return nil
	}
	saved := make(chan error, 1)
	go func() { saved <- b.saveProfile(name+".cpu", server, "profile?seconds=8") }()
	for {
		select {
		case err := <-saved:
			return errors.Join(err, b.saveProfile(name+".heap", server, "heap?gc=1"))
		default:
			if err := work(); err != nil {
				return err
			}
		}
	}
}

func (b *bench) saveProfile(name string, server *rig.Caddy, kind string) error {
	profile, err := server.Get("/debug/pprof/" + kind)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(b.profiles, 0o750); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(b.profiles, name+".pprof"), profile, 0o600)
}
