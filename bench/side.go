package main

import (
	"errors"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/load"
	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/rig"
	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/traffic"
)

// usualWarmUp takes a server through its first collection, so that no round pays for fresh memory.
const usualWarmUp = 50_000

// side is a server and the traffic that it gets.
type side struct {
	*rig.Caddy
	pool   *load.Pool
	source traffic.Source
}

func (b *bench) startSide(config rig.Config, source traffic.Source) (*side, error) {
	server, err := b.StartCaddy(config)
	if err != nil {
		return nil, err
	}
	if !config.Gated {
		source = source.Ungated()
	}
	return &side{server, load.NewPool(server.Addr, server.TLS), source}, nil
}

func (s *side) close() {
	s.pool.Close()
	s.Stop()
}

func (s *side) send(n int) error { return s.pool.Send(s.source, n) }

// cost is the server's CPU time for the next n requests.
func (s *side) cost(n int) (time.Duration, error) {
	before, errBefore := s.CPU()
	err := s.send(n)
	after, errAfter := s.CPU()
	return after - before, errors.Join(err, errBefore, errAfter)
}

// meetCrawlers has the gate verify Googlebot, and ban the GPTBot that has no proof.
func (s *side) meetCrawlers() error {
	conn := load.Conn{Addr: s.Addr, TLS: s.TLS}
	defer conn.Close()
	const strikes = 10
	for i := range traffic.Crawlers * strikes {
		offence := traffic.BannedGPTBot(i)
		offence.Want.Reason = "disallowed"
		if err := errors.Join(conn.Do(offence), conn.Do(traffic.PrivilegedGooglebot(i))); err != nil {
			return err
		}
	}
	return nil
}

// meetReaders has each Person load a page and its style sheet, as a browser does.
func (s *side) meetReaders(n int) error {
	conn := load.Conn{Addr: s.Addr, TLS: s.TLS}
	defer conn.Close()
	for i := range n {
		if err := errors.Join(conn.Do(traffic.Person(i)), conn.Do(traffic.PersonsStyle(i))); err != nil {
			return err
		}
	}
	return nil
}

// meetRegulars introduces everybody whom a site has known for long.
func (s *side) meetRegulars() error {
	return errors.Join(s.meetCrawlers(), s.meetReaders(traffic.People))
}

// startSwarm sends the side's traffic until the gate has asked its sample, and refuses all.
func (s *side) startSwarm() error {
	for end := time.Now().Add(30 * time.Second); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
		before := s.pool.Served()
		if err := s.pool.Send(s.source.Undecided(), 100); err != nil || s.pool.Served() == before {
			return err
		}
	}
	return errors.New("the gate still serves the swarm after 30 seconds")
}

// floodUntilDecided gives the gate the time that it takes to ask its sample, so that what is measured next stays the same.
func (s *side) floodUntilDecided() error {
	err := s.send(10_000)
	time.Sleep(12 * time.Second)
	return err
}
