// Package episode describes a swarm or an overload, from its start to its end.
package episode

import "time"

// Kind says what an episode is.
type Kind string

// The kinds.
const (
	Swarm    Kind = "swarm"
	Overload Kind = "overload"
)

// Episode is one swarm or overload on one site, as far as it has got. Kind, Site, Lane and Start identify it.
type Episode struct {
	Kind Kind   `json:"kind"`
	Site string `json:"site"`
	// Lane says in words what a swarm is made of, such as "browsers on disallowed URLs".
	Lane  string    `json:"lane,omitempty"`
	Start time.Time `json:"start"`
	// End is zero while it lasts.
	End time.Time `json:"end,omitzero"`

	// Addresses is an estimate of how many different ones took part.
	Addresses int `json:"addresses"`
	// Stopped counts the requests that were refused.
	Stopped int `json:"stopped"`
	// Asked counts the browsers that were shown the continue page, and Passed those that got through it.
	Asked  int `json:"asked"`
	Passed int `json:"passed"`

	// Observed is set if nobody was refused or asked, as under observe and in a replay. The counts
	// then say what would have been done, and a swarm of browsers may have been a crowd.
	Observed bool `json:"observed,omitempty"`
}

// Stage says why an episode is being reported.
type Stage uint8

// The stages. Continues is reported every few seconds, with the counts so far.
const (
	Began Stage = iota
	Continues
	Ended
)

// Listener is told of episodes. It is called on a request's goroutine, so it must not wait.
type Listener func(Stage, Episode)
