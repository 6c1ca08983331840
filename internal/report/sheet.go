package report

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
)

const (
	// maxFinePoints is how many points a stored sheet may have before they become hourly.
	maxFinePoints = 1024
	// maxRowsPerList caps the stored rows of one class on one site.
	maxRowsPerList = 150
)

// sheet is the tallies of a stretch of time. Sheets add up.
type sheet struct {
	start int64
	step  int64 // of the widest of its points
	// serial counts a process's hours. A closed sheet bears that of the last hour in
	// it, which shows whether a stored copy of the open hour is in it already.
	serial uint64
	sites  map[string]*siteSheet
	rows   map[rowKey]*row
}

type siteSheet struct {
	totals
	points map[int64]point
}

func newSheet(start int64) *sheet {
	return &sheet{start: start, step: slot, sites: map[string]*siteSheet{}, rows: map[rowKey]*row{}}
}

func (s *sheet) site(name string) *siteSheet {
	site := s.sites[name]
	if site == nil {
		site = &siteSheet{points: map[int64]point{}}
		s.sites[strings.Clone(name)] = site
	}
	return site
}

func (s *siteSheet) plot(at int64, p point) {
	if p != (point{}) {
		s.points[at] = s.points[at].plus(p)
	}
}

func (s *siteSheet) absorb(more *siteSheet) {
	s.add(&more.totals)
	for at, p := range more.points {
		s.plot(at, p)
	}
}

// addRow may keep r, and change it later.
func (s *sheet) addRow(r *row) {
	held := s.rows[r.rowKey]
	if held == nil {
		s.rows[r.rowKey] = r
		return
	}
	if r.events() > held.events() {
		held.sample = r.sample
	}
	held.add(&r.figures)
}

func (s *sheet) absorb(more *sheet) {
	s.step, s.serial = max(s.step, more.step), max(s.serial, more.serial)
	for name, site := range more.sites {
		s.site(name).absorb(site)
	}
	for _, r := range more.rows {
		own := *r
		s.addRow(&own)
	}
}

func (s *sheet) sitesByRequests() []string {
	return slices.SortedFunc(maps.Keys(s.sites), func(a, b string) int {
		return cmp.Or(cmp.Compare(s.sites[b].requests(), s.sites[a].requests()), cmp.Compare(a, b))
	})
}

// shrink bounds the sites and points, and keeps the totals as they are.
func (s *sheet) shrink() {
	named := slices.DeleteFunc(s.sitesByRequests(), func(name string) bool { return name == otherSites })
	for _, name := range named[min(len(named), maxSites):] {
		s.site(otherSites).absorb(s.sites[name])
		delete(s.sites, name)
	}
	for key, r := range s.rows {
		if key.site != otherSites && s.sites[key.site] == nil {
			delete(s.rows, key)
			r.site = otherSites
			s.addRow(r)
		}
	}
	points := 0
	for _, site := range s.sites {
		points += len(site.points)
	}
	if points <= maxFinePoints {
		return
	}
	s.step = hour
	for _, site := range s.sites {
		fine := site.points
		site.points = map[int64]point{}
		for at, p := range fine {
			site.plot(floor(at, hour), p)
		}
	}
}

// rowsByWorth orders the rows so that any first part of them is a fair choice: a
// quiet site's first row comes before a busy site's hundredth.
func (s *sheet) rowsByWorth() []*row {
	const proofBonus = 16
	type list struct {
		site  string
		class class
	}
	type rated struct {
		*row
		worth float64
	}
	ranks := map[list]int{}
	all := make([]rated, 0, len(s.rows))
	for _, r := range slices.SortedFunc(maps.Values(s.rows), busiestFirst) {
		in := list{r.site, classOf(r.section, r.proof, r.known)}
		if ranks[in]++; ranks[in] > maxRowsPerList {
			continue
		}
		worth := math.Sqrt(float64(r.events())) / float64(ranks[in])
		if in.class == verifiedBots || in.class == verifiedDoubts {
			worth *= proofBonus
		}
		all = append(all, rated{r, worth})
	}
	slices.SortStableFunc(all, func(a, b rated) int { return cmp.Compare(b.worth, a.worth) })
	rows := make([]*row, len(all))
	for i, r := range all {
		rows[i] = r.row
	}
	return rows
}

// busiestFirst breaks every tie, so that the same tallies always give the same report.
func busiestFirst(a, b *row) int {
	if order := cmp.Compare(b.events(), a.events()); order != 0 {
		return order
	}
	if order := cmp.Or(strings.Compare(a.site, b.site), strings.Compare(a.name, b.name)); order != 0 {
		return order
	}
	return cmp.Or(
		cmp.Compare(a.section, b.section), a.from.Compare(b.from), cmp.Compare(a.line, b.line), strings.Compare(a.detail, b.detail),
		cmp.Compare(a.kind, b.kind), cmp.Compare(a.purpose, b.purpose), cmp.Compare(a.proof, b.proof), cmp.Compare(a.reason, b.reason),
	)
}
