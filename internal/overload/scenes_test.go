package overload

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

var servers = map[string]func(int) server{"pool": newPool, "shared": newShared}

// wantGoals checks what an overloaded site is promised, from since on. idle is
// the time within which nine in ten of the readers' pages come on an idle site.
func wantGoals(t *testing.T, s *scene, workers int, since, idle time.Duration, readers *flow, others ...*flow) {
	t.Helper()
	slower, work := float64(readers.ninth(since))/float64(idle), s.work(workers, since, append(others, readers)...)
	t.Logf("began %v; readers wait %.1f times as long; work %.0f%%", s.began, slower, 100*work)
	if len(s.began) != 1 || len(s.ended) != 0 || slower > 5 || work < 0.8 {
		t.Errorf("want one lasting overload (ended %v), at most 5 times, and at least 80%%", s.ended)
	}
}

func wantLeftAlone(t *testing.T, s *scene, flows ...*flow) {
	t.Helper()
	if len(s.began) > 0 {
		t.Errorf("overloads began at %v, and ended at %v", s.began, s.ended)
	}
	for i, f := range flows {
		if n := f.refused(0); n > 0 {
			t.Errorf("flow %d: %d of %d refused", i, n, len(f.visits))
		}
	}
}

func TestServersAndRates(t *testing.T) {
	for kind, newServer := range servers {
		for _, site := range []struct {
			workers int
			page    time.Duration
			load    float64
			settled time.Duration // by then the overload is noticed, and the backlog from before that is gone
		}{
			{1, 20 * ms, 1.5, 15 * second}, {1, 20 * ms, 3, 20 * second},
			{1, 300 * ms, 1.5, time.Minute}, {1, 300 * ms, 3, time.Minute}, {1, 300 * ms, 20, 5 * time.Minute},
			{1, 3 * second, 1.5, 10 * time.Minute}, {1, 3 * second, 3, 10 * time.Minute}, {1, 3 * second, 20, 15 * time.Minute},
			{4, 20 * ms, 3, 15 * second},
			{4, 200 * ms, 1.5, 20 * second}, {4, 200 * ms, 3, 20 * second}, {4, 200 * ms, 20, 80 * second},
			{4, 3 * second, 1.5, 5 * time.Minute}, {4, 3 * second, 3, 3 * time.Minute},
			{30, 500 * ms, 1.5, 20 * second}, {30, 500 * ms, 3, 30 * second},
			{200, 3 * second, 1.5, 90 * second}, {200, 3 * second, 3, 90 * second},
		} {
			t.Run(fmt.Sprintf("%s of %d, %v, %v times", kind, site.workers, site.page, site.load), func(t *testing.T) {
				capacity, from := float64(site.workers)/site.page.Seconds(), 3*second+10*site.page
				readers := &flow{class: Unqueued, cost: about(site.page), rate: capacity / 5}
				crawl := &flow{class: Crawler, cost: about(site.page), rate: site.load * capacity, from: from}
				length := from + site.settled + max(10*second, 20*site.page, time.Duration(400/capacity)*second)
				s := play(t, newServer, site.workers, length, readers, crawl)
				wantGoals(t, s, site.workers, from+site.settled, site.page*19/15, readers, crawl)
			})
		}
	}
}

func TestKindsOfOverload(t *testing.T) {
	const workers, page = 8, 400 * ms // 20 pages a second
	for kind, newServer := range servers {
		for name, crawl := range map[string]flow{
			"from the first moment":            {rate: 60},
			"a fixed number of connections":    {connections: 100, from: 20 * second},
			"connections from the first":       {connections: 100},
			"connections from three addresses": {connections: 100, addresses: 3, from: 20 * second},
			"clients that hang up":             {rate: 60, timeout: 3 * second, from: 20 * second},
			"pass holders":                     {class: First, rate: 60, from: 20 * second},
			"costs that vary widely":           {cost: exponential(page), rate: 60, from: 20 * second},
			"pages that turn costlier":         {cost: turning(about(page/3), 50*second, about(page)), rate: 100, from: 20 * second},
			"pages that turn cheaper":          {cost: turning(about(4*page), 50*second, about(page)), rate: 60, from: 20 * second},
			"as many pages, but costlier":      {cost: turning(about(page/10), 50*second, about(page)), rate: 60},
		} {
			t.Run(kind+", "+name, func(t *testing.T) {
				if crawl.cost == nil {
					crawl.cost = about(page)
				}
				if crawl.class == Unqueued {
					crawl.class = Crawler
				}
				readers := &flow{class: Unqueued, cost: about(page), rate: 4}
				s := play(t, newServer, workers, 160*second, readers, &crawl)
				wantGoals(t, s, workers, 100*second, page*19/15, readers, &crawl)
			})
		}
	}
}

func TestOverloadOfCachedAndCostlyPages(t *testing.T) {
	for kind, newServer := range servers {
		t.Run(kind, func(t *testing.T) {
			readers := &flow{class: Unqueued, cost: mixed(0.2), rate: 10}
			crawl := &flow{class: Crawler, cost: mixed(0.5), rate: 60, from: 20 * second}
			s := play(t, newServer, 20, 300*second, readers, crawl)
			wantGoals(t, s, 20, 80*second, 2*second, readers, crawl)
		})
	}
}

func TestSlowlyRisingLoadIsNotTakenForUsual(t *testing.T) {
	for kind, newServer := range servers {
		t.Run(kind, func(t *testing.T) {
			readers := &flow{class: Unqueued, cost: about(200 * ms), rate: 4}
			crawl := &flow{class: Crawler, cost: about(200 * ms), rate: 10, rise: 0.02}
			s := play(t, newServer, 4, 900*second, readers, crawl)
			if got := readers.ninth(500 * second); got > second || len(s.began) == len(s.ended) {
				t.Errorf("readers wait %v; overloads began at %v, and ended at %v", got, s.began, s.ended)
			}
		})
	}
}

// A small wiki has had three seconds of traffic, and must be well again 19 seconds later.
func TestOverloadSoonAfterTheStart(t *testing.T) {
	for _, rate := range []float64{30, 60, 90} {
		t.Run(fmt.Sprint(rate), func(t *testing.T) {
			page := fixed(200 * ms)
			readers := &flow{class: Unqueued, cost: page, rate: 4, even: true, addresses: 6}
			crawl := &flow{class: Crawler, cost: page, rate: rate, even: true, addresses: 40, from: 3 * second}
			newcomers := &flow{class: Browser, cost: page, rate: 2, even: true, from: 3 * second}
			feeds := &flow{class: First, cost: fixed(ms), rate: 6, even: true, from: 3 * second, aside: true, noPage: true}
			s := play(t, newPool, 4, 40*second, readers, crawl, newcomers, feeds)
			wantGoals(t, s, 4, 22*second, 200*ms, readers, crawl, newcomers)
			if n, took := newcomers.refused(22*second), newcomers.ninth(22*second); n > 0 || took > 2*second || feeds.refused(0) > 0 {
				t.Errorf("%d newcomers were refused, the others took %v, and %d feeds were refused", n, took, feeds.refused(0))
			}
		})
	}
}

func TestSiteWithRoomIsLeftAlone(t *testing.T) {
	for name, page := range map[string]cost{
		"slow from the start":          about(1500 * ms),
		"very slow from the start":     about(6 * second),
		"slow and uneven":              exponential(2 * second),
		"turns slow":                   turning(about(50*ms), 60*second, about(1500*ms)),
		"turns slow at once":           turning(about(50*ms), 5*second, about(2*second)),
		"turns very slow":              turning(about(50*ms), 60*second, about(6*second)),
		"turns slow and uneven":        turning(about(50*ms), 60*second, exponential(2*second)),
		"slow while its caches fill":   turning(about(4*second), 10*second, about(50*ms)),
		"cached and costly":            mixed(0.5),
		"mostly cached, then costly":   turning(mixed(0.02), 60*second, mixed(0.7)),
		"stops for some seconds":       turning(about(50*ms), 60*second, turning(fixed(3*second), 63*second, about(50*ms))),
		"fails fast, and then is back": turning(about(1500*ms), 30*second, turning(fixed(0), 60*second, about(1500*ms))),
	} {
		for _, rate := range []float64{5, 50} {
			t.Run(fmt.Sprint(name, ", ", rate), func(t *testing.T) {
				readers := &flow{class: Unqueued, cost: page, rate: 4}
				newcomers := &flow{class: Browser, cost: page, rate: rate}
				s := play(t, newPool, 1000, 160*second, readers, newcomers)
				wantLeftAlone(t, s, newcomers)
				all := len(newcomers.visits)
				if delayed := len(slices.DeleteFunc(newcomers.visits, func(v visit) bool { return v.waited == 0 })); delayed > all/4 {
					t.Errorf("%d of %d were delayed", delayed, all)
				}
			})
		}
	}
}

func TestFindingTheCauseCostsAVisitorHalfAPage(t *testing.T) {
	for _, page := range []cost{fixed(1500 * ms), turning(fixed(50*ms), 5*second, fixed(1500*ms))} {
		readers := &flow{class: Unqueued, cost: page, rate: 4, even: true, addresses: 6}
		newcomers := &flow{class: Browser, cost: page, rate: 30, even: true, from: 3 * second}
		wantLeftAlone(t, play(t, newPool, 1000, 32*second, readers, newcomers), newcomers)
		for _, v := range newcomers.visits {
			if v.took > 2250*ms || v.at > 16*second && v.waited > 0 {
				t.Fatalf("at %v a page took %v", v.at, v.took)
			}
		}
	}
}

// Slowness that comes with a crowd, and whose backlog grows for long, looks like an overload.
func TestStandsDownWhenHoldingBackDoesNotHelp(t *testing.T) {
	page := turning(about(50*ms), 30*second, about(8*second))
	readers := &flow{class: Unqueued, cost: page, rate: 4}
	crowd := &flow{class: Browser, cost: page, rate: 30, from: 30 * second}
	s := play(t, newPool, 1000, 340*second, readers, crowd)
	if n := crowd.refused(180 * second); len(s.began) != 1 || len(s.ended) != 1 || n > 0 {
		t.Errorf("began %v, ended %v; %d refused late", s.began, s.ended, n)
	}
}

func TestLongPolls(t *testing.T) {
	polls := func(class Class, rate float64) *flow {
		return &flow{class: class, cost: about(30 * second), rate: rate, from: 10 * second, aside: true, noPage: true}
	}
	for _, class := range []Class{Unqueued, First, Crawler} {
		t.Run(fmt.Sprint("begin no overload, class ", class), func(t *testing.T) {
			pages, waiting := &flow{class: Browser, cost: about(200 * ms), rate: 2}, polls(class, 20)
			wantLeftAlone(t, play(t, newPool, 4, 120*second, pages, waiting), pages, waiting)
		})
		t.Run(fmt.Sprint("do not hold all the places, class ", class), func(t *testing.T) {
			readers := &flow{class: Unqueued, cost: about(200 * ms), rate: 4}
			crawl := &flow{class: Crawler, cost: about(200 * ms), rate: 60, from: 60 * second}
			s := play(t, newPool, 4, 300*second, readers, crawl, polls(class, 3))
			wantGoals(t, s, 4, 120*second, 250*ms, readers, crawl)
		})
	}
	t.Run("on a site without pages", func(t *testing.T) {
		waiting := polls(First, 20)
		wantLeftAlone(t, play(t, newPool, 4, 120*second, waiting), waiting)
	})
}

func TestAFewSlowAddressesSwitchNothingOn(t *testing.T) {
	for _, slow := range []flow{{connections: 300, cost: about(5 * second)}, {rate: 20, rise: 2, cost: about(3 * second)}, {rate: 50, cost: fixed(time.Hour)}} {
		slow.class, slow.addresses, slow.from, slow.aside = Browser, 5, 10*second, true
		people := &flow{class: Browser, cost: about(100 * ms), rate: 5}
		s := play(t, newPool, 4, 100*second, people, &slow)
		wantLeftAlone(t, s, people)
		if s.usual > 200*ms {
			t.Errorf("they made %v the usual time", s.usual)
		}
	}
}

func TestSiteThatHangsIsLetGoWhenItIsBack(t *testing.T) {
	page := turning(about(100*ms), 30*second, turning(fixed(time.Hour), 90*second, about(100*ms)))
	people := &flow{class: Browser, cost: page, rate: 30, timeout: 30 * second, aside: true}
	s := play(t, newPool, 1, 240*second, people)
	if n := people.refused(110 * second); len(s.began) != 1 || len(s.ended) != 1 || n > 0 {
		t.Errorf("began %v, ended %v; %d refused late", s.began, s.ended, n)
	}
}

func TestOverloadEnds(t *testing.T) {
	for name, crawl := range map[string]flow{
		"when the traffic stops":           {class: Crawler, rate: 60},
		"when nobody may be held back":     {class: Unqueued, rate: 30},
		"nor any of a number of connected": {class: Unqueued, connections: 100},
	} {
		t.Run(name, func(t *testing.T) {
			crawl.cost, crawl.from, crawl.until = about(200*ms), 30*second, 90*second
			s := play(t, newPool, 4, 300*second, &flow{class: Unqueued, cost: crawl.cost, rate: 4, until: crawl.until}, &crawl)
			if len(s.began) != 1 || len(s.ended) != 1 || s.ended[0] < crawl.until {
				t.Errorf("began %v, ended %v", s.began, s.ended)
			}
		})
	}
	t.Run("when the last requests still hang", func(t *testing.T) {
		s := play(t, newPool, 4, 900*second, &flow{class: Browser, cost: fixed(time.Hour), rate: 10, until: 5 * second})
		if len(s.began) != 1 || len(s.ended) != 1 {
			t.Errorf("began %v, ended %v", s.began, s.ended)
		}
	})
	t.Run("when the site stays slow with nobody to hold back", func(t *testing.T) {
		page := turning(about(50*ms), 30*second, about(2*second))
		s := play(t, newPool, 1000, 900*second, &flow{cost: page, rate: 2}, &flow{cost: page, rate: 10, from: 30 * second})
		if len(s.began) != 1 || len(s.ended) != 1 {
			t.Errorf("began %v, ended %v", s.began, s.ended)
		}
	})
}
