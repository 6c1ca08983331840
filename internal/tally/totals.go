package tally

import (
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
)

// Totals are the sums that are never dropped: when a site loses its place, they move to OtherSites.
type Totals struct {
	// Requests by kind of client. People counts whatever bears a browser's name.
	People     int64 `json:"people,omitzero"`
	Helpers    int64 `json:"helpers,omitzero"`
	Verified   int64 `json:"verified,omitzero"`
	Unverified int64 `json:"unverified,omitzero"`

	Bytes     int64 `json:"bytes,omitzero"` // sent to all but People
	Continued int64 `json:"continued,omitzero"`

	// Impostors is the part of People that are bots, by their looks or conduct.
	Impostors Figures `json:"impostors,omitzero"`
	// Further parts of People, which only a Sum has: what scrapers took before they were caught, and
	// what browsers asked for that never proved to be readers'.
	PagesBefore int64 `json:"-"`
	Unproven    int64 `json:"-"`
	// What became of the other browsers, and of wanted programs.
	ReaderOutcomes   Outcomes `json:"readers,omitzero"`
	UnprovenOutcomes Outcomes `json:"unproven,omitzero"`
	Wanted           Outcomes `json:"wanted,omitzero"`

	// Time is the site's own. A reader's first page is moved in it later, so one bucket's figure may be negative.
	Time [VisitorCount]time.Duration `json:"time,omitzero"`

	PlainHTTP int64 `json:"plain_http,omitzero"` // the part of People that had no reason to send fetch metadata
	NoAddress int64 `json:"no_address,omitzero"` // requests whose client's own address was not known
	Unsorted  int64 `json:"unsorted,omitzero"`   // requests from version 1, which has no Impostors, ReaderOutcomes or Wanted

	Reasons map[reason.Name]ReasonTotals `json:"reasons,omitempty"`
	// Offered is how much each section was asked to count. Its rows are exact if they add up to this.
	Offered [SectionCount]int64 `json:"offered,omitzero"`
}

// Outcomes is what became of the requests that were not simply served. Its counts do not overlap.
type Outcomes struct {
	Flagged     int64 `json:"flagged,omitzero"`
	WouldRefuse int64 `json:"would_refuse,omitzero"`
	Refused     int64 `json:"refused,omitzero"`
}

// ReasonTotals is the requests that one reason applied to.
type ReasonTotals struct {
	Outcomes
	Also int64 `json:"also,omitzero"` // another reason was given
}

// Requests is the number of all requests.
func (t *Totals) Requests() int64 { return t.People + t.Helpers + t.Verified + t.Unverified }

// Disguised is the part of People that were bots.
func (t *Totals) Disguised() int64 { return t.Impostors.Requests + t.PagesBefore }

// Outcomes adds up those of every reason.
func (t *Totals) Outcomes() (sum Outcomes) {
	for _, one := range t.Reasons {
		sum.add(one.Outcomes)
	}
	return sum
}

func (t *Totals) add(more *Totals) {
	t.People += more.People
	t.Helpers += more.Helpers
	t.Verified += more.Verified
	t.Unverified += more.Unverified
	t.Bytes += more.Bytes
	t.Continued += more.Continued
	t.Impostors.Add(&more.Impostors)
	t.PagesBefore += more.PagesBefore
	t.Unproven += more.Unproven
	t.ReaderOutcomes.add(more.ReaderOutcomes)
	t.UnprovenOutcomes.add(more.UnprovenOutcomes)
	t.PlainHTTP += more.PlainHTTP
	for i, took := range more.Time {
		t.Time[i] += took
	}
	t.Wanted.add(more.Wanted)
	t.NoAddress += more.NoAddress
	t.Unsorted += more.Unsorted
	for name, one := range more.Reasons {
		t.addReason(name, one)
	}
	for i, n := range more.Offered {
		t.Offered[i] += n
	}
}

func (t *Totals) addReason(name reason.Name, more ReasonTotals) {
	if t.Reasons == nil {
		t.Reasons = map[reason.Name]ReasonTotals{}
	}
	sum := t.Reasons[name]
	sum.add(more.Outcomes)
	sum.Also += more.Also
	t.Reasons[name] = sum
}

func (o *Outcomes) add(more Outcomes) {
	o.Flagged += more.Flagged
	o.WouldRefuse += more.WouldRefuse
	o.Refused += more.Refused
}

// Band is a layer of the chart. Its numbers are part of the stored format.
type Band uint8

// The bands.
const (
	Readers Band = iota
	BotsServed
	BotsBlocked
	ImpostorsServed
	ImpostorsBlocked
	caught // no layer: how many earlier requests turned out in this step to be scrapers'
	UnprovenServed
	UnprovenBlocked
	proved // no layer: how many earlier requests turned out in this step to be readers'
	bandCount
)

// The band of each Visitor's requests.
var (
	servedBands  = [VisitorCount]Band{Readers, UnprovenServed, ImpostorsServed, BotsServed, BotsServed, BotsServed}
	blockedBands = [VisitorCount]Band{Readers, UnprovenBlocked, ImpostorsBlocked, BotsBlocked, BotsBlocked, BotsBlocked}
)

// Point is the requests within one step of time, by Band.
type Point [bandCount]int64

func (p *Point) add(more *Point) {
	for i, n := range more {
		p[i] += n
	}
}
