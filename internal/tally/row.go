package tally

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

// Section is a list in the report. Its numbers are part of the stored format.
type Section uint8

// The sections.
const (
	Bots Section = iota
	Addresses
	Forgeries
	BrokenRules
	Traps
	MaybeWrong // clients that may have been refused wrongly
	Shapes
	Networks
	SectionCount
)

const (
	// maxSamples is how many URLs and names a row keeps.
	maxSamples = 3
	// maxShapeNames is more, as a shape's names say whom a rule would stop.
	maxShapeNames = 8
)

// Key tells rows apart. Each section fills in only the fields that it needs.
type Key struct {
	Site    string        `json:"site,omitzero"`
	Name    string        `json:"name,omitzero"`
	Detail  string        `json:"detail,omitzero"` // a robots.txt line, a browser's User-Agent, a shape or a network's owner
	Reason  reason.Name   `json:"reason,omitzero"`
	From    netip.Prefix  `json:"from,omitzero"`
	Line    int32         `json:"line,omitzero"`
	Section Section       `json:"section,omitzero"`
	Kind    agent.Kind    `json:"kind,omitzero"`
	Purpose agent.Purpose `json:"purpose,omitzero"`
	Proof   verify.Proof  `json:"proof,omitzero"`
	Wanted  bool          `json:"wanted,omitzero"` // a person, or a program that sites want
}

// Row is what one client did, as far as one section cares.
type Row struct {
	Key
	Figures

	// Examples, from its first requests.
	URLs    []string     `json:"urls,omitempty"`
	Address netip.Prefix `json:"address,omitzero"`
	// Names is a few of the bots' names, or browsers' User-Agents, that made the requests.
	Names []Share `json:"names,omitempty"`

	Several bool    `json:"several,omitzero"` // Address is only one of a refused client's addresses
	score   float32 // while it is being ranked
	Cost    *Cost   `json:"cost,omitempty"` // set for Shapes and Networks
}

func newRow(key Key) *Row {
	r := &Row{Key: key}
	if key.Section >= Shapes {
		r.Cost = new(Cost)
	}
	return r
}

// Figures is a row's counts.
type Figures struct {
	Requests int64 `json:"requests,omitzero"`
	Outcomes
	Bytes       int64 `json:"bytes,omitzero"`
	RobotsReads int64 `json:"robots_reads,omitzero"`
	Continued   int64 `json:"continued,omitzero"`
	AsImpostor  int64 `json:"as_impostor,omitzero"` // a part of Requests
	PeakPages   int64 `json:"peak_pages,omitzero"`
	Last        int64 `json:"last,omitzero"` // Unix seconds
}

// Share is the requests under one name.
type Share struct {
	Name     string `json:"name"`
	Forged   bool   `json:"forged,omitzero"`
	Requests int64  `json:"requests"`
}

// Add adds more to f.
func (f *Figures) Add(more *Figures) {
	f.Requests += more.Requests
	f.add(more.Outcomes)
	f.Bytes += more.Bytes
	f.RobotsReads += more.RobotsReads
	f.Continued += more.Continued
	f.AsImpostor += more.AsImpostor
	f.PeakPages = max(f.PeakPages, more.PeakPages)
	f.Last = max(f.Last, more.Last)
}

func (f *Figures) events() int64 { return f.Requests + f.Continued }

func (r *Row) add(more *Row) {
	r.Add(&more.Figures)
	r.addAddress(more.Address)
	r.Several = r.Several || more.Several
	if r.Cost != nil && more.Cost != nil {
		r.Cost.Add(more.Cost)
	}
	for _, url := range more.URLs {
		r.addURL(url)
	}
	for _, share := range more.Names {
		r.addName(share)
	}
}

func (r *Row) addAddress(address netip.Prefix) {
	r.Address = cmp.Or(r.Address, address)
	r.Several = r.Several || r.Section == MaybeWrong && address.IsValid() && address != r.Address
}

func (r *Row) addURL(url string) {
	if len(r.URLs) < maxSamples && !slices.Contains(r.URLs, url) {
		r.URLs = append(r.URLs, url)
	}
}

// addName keeps the first few names, and then the larger shares.
func (r *Row) addName(more Share) {
	smallest, limit := 0, maxSamples
	for i, share := range r.Names {
		if share.Name == more.Name && share.Forged == more.Forged {
			r.Names[i].Requests += more.Requests
			return
		}
		if share.Requests < r.Names[smallest].Requests {
			smallest = i
		}
	}
	if r.Section == Shapes {
		limit = maxShapeNames
	}
	if len(r.Names) < limit {
		r.Names = append(r.Names, Share{strings.Clone(more.Name), more.Forged, more.Requests})
	} else if more.Requests > r.Names[smallest].Requests {
		r.Names[smallest] = Share{strings.Clone(more.Name), more.Forged, more.Requests}
	}
}
