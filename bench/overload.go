package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/load"
	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/rig"
	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/stats"
	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/traffic"
)

const (
	regularReaders = 6
	readersLoad    = 0.2 // of the site's capacity
	wholeLoad      = 3.0
)

func cgitReader(i int) traffic.Request {
	r := traffic.Person(i % regularReaders)
	r.Target = rig.CgitPage(i)
	return r
}

// cgitCrawler is the real Googlebot, which passes every other check.
func cgitCrawler(i int) traffic.Request {
	r := traffic.Googlebot(i)
	r.Target, r.Want.Status, r.Want.Reason = rig.CgitPage(i), http.StatusServiceUnavailable, "overloaded"
	return r
}

func (b *bench) seconds(n int) time.Duration { return time.Duration(b.scaled(n * int(time.Second))) }

func (b *bench) overload() error {
	app, err := b.StartCgit()
	if errors.Is(err, fs.ErrNotExist) {
		heading("Overload", "skipped: cgit or fcgiwrap is not installed")
		return nil
	} else if err != nil {
		return err
	}
	defer app.Stop()
	capacity, err := b.capacity(app)
	if err != nil {
		return err
	}
	length, settled := b.seconds(30), b.seconds(15)
	heading("Overload", fmt.Sprintf("cgit behind %d workers of fcgiwrap can do %.1f blame pages a second. For %v it is asked for %v times that: "+
		"%v of its capacity by %d regular readers, and the rest by a verified Googlebot. A reader's idle time is the median before the crawl. "+
		"The goals, for the time after the first %v, are 5 times that, and 80%% of the work.",
		rig.CgitWorkers, capacity, length, wholeLoad, readersLoad, regularReaders, settled))
	columns("server", "from", "readers' pages", "idle", "90th percentile", "times idle", "work, of capacity", "crawler refused", "result")
	for _, gated := range []bool{true, false} {
		c, err := b.crawl(rig.Config{Gated: gated, Cgit: app}, capacity, length)
		if err != nil {
			return err
		}
		c.report(0, false)
		c.report(settled, gated)
	}
	return nil
}

// capacity is the pages a second that the application does for clients that keep it busy.
func (b *bench) capacity(app *rig.Cgit) (float64, error) {
	server, err := b.StartCaddy(rig.Config{Cgit: app})
	if err != nil {
		return 0, err
	}
	defer server.Stop()
	start, stop := time.Now(), load.Crowd(server.Addr, cgitReader, 2*rig.CgitWorkers, 0)
	time.Sleep(b.seconds(5))
	outcome := stop()
	return float64(len(outcome.Nanoseconds)) / time.Since(start).Seconds(), cmp.Or(outcome.FirstWrong, outcome.FirstDrop)
}

// crawl is how one server fared.
type crawl struct {
	name                   string
	capacity               float64
	start, end             time.Time
	idle, readers, crawler []load.Visit
}

func (b *bench) crawl(config rig.Config, capacity float64, length time.Duration) (*crawl, error) {
	s, err := b.startSide(config, cgitReader)
	if err != nil {
		return nil, err
	}
	defer s.close()
	conn := load.Conn{Addr: s.Addr}
	defer conn.Close()
	for i := range regularReaders {
		if err := errors.Join(conn.Do(cgitReader(i)), conn.Do(traffic.PersonsStyle(i))); err != nil {
			return nil, err
		}
	}
	c := &crawl{name: "without the gate", capacity: capacity}
	if config.Gated {
		c.name = "with the gate"
	}
	c.idle = load.Arrivals(s.Addr, cgitReader, readersLoad*capacity, b.seconds(6))
	c.start = time.Now()
	c.end = c.start.Add(length)
	crawled := make(chan []load.Visit)
	go func() { crawled <- load.Arrivals(s.Addr, cgitCrawler, (wholeLoad-readersLoad)*capacity, length) }()
	c.readers = load.Arrivals(s.Addr, cgitReader, readersLoad*capacity, length)
	c.crawler = <-crawled
	for _, v := range slices.Concat(c.idle, c.readers, c.crawler) {
		if v.Err != nil {
			return nil, within(c.name, v.Err)
		}
	}
	return c, nil
}

// report prints the row for the time from skip after the crawl's start.
func (c *crawl) report(skip time.Duration, judged bool) {
	from := c.start.Add(skip)
	var pages, asked, refused float64
	for _, v := range slices.Concat(c.readers, c.crawler) {
		if v.Served && v.End.After(from) && v.End.Before(c.end) {
			pages++
		}
	}
	for _, v := range c.crawler {
		if v.Start.After(from) {
			if asked++; !v.Served {
				refused++
			}
		}
	}
	idle, waits := latencies(c.idle, time.Time{}).Median(), latencies(c.readers, from)
	ninth, work, result := waits.Quantile(0.9), pages/c.end.Sub(from).Seconds()/c.capacity, ""
	if judged {
		result = verdict(ninth <= 5*idle && work >= 0.8)
	}
	row(c.name, skip.String(), fmt.Sprint(len(waits)), nanoseconds(idle), nanoseconds(ninth), fmt.Sprintf("%.1f", ninth/idle),
		fmt.Sprintf("%.0f%%", 100*work), fmt.Sprintf("%.0f%%", 100*refused/asked), result)
}

func latencies(visits []load.Visit, from time.Time) (s stats.Sample) {
	for _, v := range visits {
		if v.Start.After(from) {
			s = append(s, float64(v.End.Sub(v.Start)))
		}
	}
	return s
}
