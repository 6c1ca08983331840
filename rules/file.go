// Package rules reads robots.txt files, for those who enforce them and those
// who obey them.
//
// The base is RFC 9309. Where crawlers read a file in different ways, a URL is
// refused only if each of those readings refuses it, and [File.Warnings] tells
// the file's author.
//
// Parse compiles the rules into radix trees, whose size is linear in the
// file's. Matching allocates nothing, and its time is at worst linear in the URL's length.
package rules

import (
	"cmp"
	"slices"
)

// MaxSize is how many bytes of a file count, the least that RFC 9309 permits.
// A caller that limits its own reading should hand [Parse] one byte more, so
// that a line cut in two can be told from a whole one.
const MaxSize = 500 << 10

// File is a parsed robots.txt. It is immutable and safe for concurrent use.
// A nil *File behaves as an empty file, which allows everything.
type File struct {
	groups   map[string]*Group // by lower-case name, first words included
	star     *Group
	rules    []Rule // the first is the zero Rule
	agents   []string
	sitemaps []string
	warnings []Warning
}

var emptyFile File

func (f *File) orEmpty() *File { return cmp.Or(f, &emptyFile) }

// Rule is the line of the file that a result rests on. The zero Rule means
// that no line applied.
type Rule struct {
	// Line counts from 1.
	Line int
	// Text is the line as written, without its comment: "Disallow: /admin".
	// It may hold any bytes but a line break, so escape it for display.
	Text string
	// Misspelt says that this line, or the User-agent line above it, was read
	// as meant rather than as written. An honest crawler may have skipped it.
	Misspelt bool
}

// Allowed reports whether agent may fetch url. The agent is a robots.txt name
// such as "Googlebot", not a whole User-Agent header. The url is absolute, or
// a path with its query.
func (f *File) Allowed(agent, url string) bool {
	allowed, _ := f.Group(agent).Match(url)
	return allowed
}

// Group returns the group that binds agent: its own, else that of "*", else
// nil. Letter case does not matter. It does not allocate.
//
// Some crawlers read "User-agent: Foo Bar" as naming Foo. The group of Foo
// therefore allows what that line's rules allow, but never refuses by them.
func (f *File) Group(agent string) *Group { return cmp.Or(f.orEmpty().lookUp(agent), f.orEmpty().star) }

// Names reports whether the file has a group for agent's whole name. It is
// false for "*". It does not allocate.
func (f *File) Names(agent string) bool {
	g := f.orEmpty().lookUp(agent)
	return g != nil && g.named
}

// Agents returns the names that have a group, other than "*", in order of
// appearance. Each is spelt as it first appears, less a trailing "*" or version.
func (f *File) Agents() []string { return slices.Clone(f.orEmpty().agents) }

// Sitemaps returns the values of the Sitemap lines, in order.
func (f *File) Sitemaps() []string { return slices.Clone(f.orEmpty().sitemaps) }

// Warnings returns what in the file will not do what its author meant, ordered
// by line. Past 100 lines, one more warning counts the rest.
func (f *File) Warnings() []Warning { return slices.Clone(f.orEmpty().warnings) }

func (f *File) lookUp(agent string) *Group {
	agent = trimName(agent)
	var small [64]byte
	if len(agent) <= len(small) {
		return f.groups[string(appendLower(small[:0], agent))]
	}
	buf := buffers.Get().(*[]byte)
	defer buffers.Put(buf)
	*buf = appendLower((*buf)[:0], agent)
	return f.groups[string(*buf)]
}
