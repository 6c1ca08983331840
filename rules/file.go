// Package rules reads robots.txt.
package rules

import (
	"context"
	"errors"
	"net/http"
	"time"
)

// MaxSize is how many bytes of a file are read.
const MaxSize = 500 << 10

// File is a parsed robots.txt.
type File struct{}

// Group is what a file asks of one agent.
type Group struct{}

// Rule is one line of the file.
type Rule struct {
	Line     int
	Text     string
	Misspelt bool
}

// Warning is a finding about the file.
type Warning struct {
	Line    int
	Message string
}

// Rate is a Request-rate.
type Rate struct {
	Requests int
	Per      time.Duration
	From, To time.Duration
}

// Fetched is the result of Fetch.
type Fetched struct {
	File   *File
	Status int
	Time   time.Time
}

func Parse(body []byte) *File                                { return &File{} }
func (f *File) Allowed(agent, url string) bool               { return true }
func (f *File) Group(agent string) *Group                    { return nil }
func (f *File) Names(agent string) bool                      { return false }
func (f *File) Agents() []string                             { return nil }
func (f *File) Sitemaps() []string                           { return nil }
func (f *File) Warnings() []Warning                          { return nil }
func (g *Group) Match(url string) (allowed bool, rule Rule)  { return true, Rule{} }
func (g *Group) CrawlDelay() (time.Duration, bool)           { return 0, false }
func (g *Group) RequestRate() (Rate, bool)                   { return Rate{}, false }
func (g *Group) Interval(at time.Time) (time.Duration, Rule) { return 0, Rule{} }
func Fetch(ctx context.Context, client *http.Client, url string) (*Fetched, error) {
	return nil, errors.ErrUnsupported
}
