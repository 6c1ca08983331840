// Package exempt tells from a request's URL and headers whether it is a wanted program's, a download, or for data.
// The lists are in rows.toml.
package exempt

import (
	_ "embed"
	"fmt"
	"iter"
	"math/bits"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// Exemption is why a client is spared what robots.txt says to crawlers, or an automatic ban.
type Exemption string

// The exemptions. The last two have no rows.
const (
	None        Exemption = ""
	Protocol    Exemption = "protocol"    // it speaks one that is made for programs
	Feed        Exemption = "feed"        // it asks for a feed or a sitemap
	Credentials Exemption = "credentials" // somebody signed it in
	Download    Exemption = "download"    // it asks for a file
	Data        Exemption = "data"        // it asks for JSON or the like, which robots.txt may still close to it
	Helper      Exemption = "helper"      // its name is a helper's
	PagePart    Exemption = "page_part"   // a page loads it
)

// Wanted reports whether the exemption marks a program that the site is there for.
func (e Exemption) Wanted() bool { return e == Protocol || e == Feed || e == Credentials }

// Row is one row of rows.toml, which explains the fields.
type Row struct {
	Name      string
	Exemption Exemption
	Source    string
	Examples  []string
	Costly    bool
	Asset     bool

	Segments, Files, Endings, Contains, Keys, Headers, Accept []string

	KeyEndings    []string `toml:"key_endings"`
	HeaderEndings []string `toml:"header_endings"`
	ValuePrefixes []string `toml:"value_prefixes"`
	Except        []string

	Path, Query *regexp.Regexp
	NotPath     *regexp.Regexp `toml:"not_path"`
	NotHeader   string         `toml:"not_header"`
	UserAgent   string         `toml:"user_agent"`
}

//go:embed rows.toml
var rowsFile string

// Set is a set of rows.
type Set uint64

// index finds the rows that list a word, so that a request costs a few look-ups however many rows there are.
type index map[string]Set

var (
	rows                                              []Row
	segments, files, endings, keys, headers, accepted = index{}, index{}, index{}, index{}, index{}, index{}
	// These rows have words that no index can find.
	byText, byHeaderEnding, byKeyEnding Set
	costly                              Set
)

func init() {
	var file struct{ Row []Row }
	meta, err := toml.Decode(rowsFile, &file)
	if rows = file.Row; err != nil || len(meta.Undecoded()) > 0 || len(rows) > 64 {
		panic(fmt.Sprintf("exempt: rows.toml has %d rows, the unknown keys %v, and the error %v", len(rows), meta.Undecoded(), err))
	}
	for i, row := range rows {
		add := func(to index, words []string) {
			for _, word := range words {
				to[word] |= 1 << i
			}
		}
		add(segments, row.Segments)
		add(files, row.Files)
		add(endings, row.Endings)
		add(keys, row.Keys)
		add(headers, row.Headers)
		add(accepted, row.Accept)
		for set, has := range map[*Set]bool{
			&byText: row.Contains != nil, &byHeaderEnding: row.HeaderEndings != nil, &byKeyEnding: row.KeyEndings != nil, &costly: row.Costly,
		} {
			if has {
				*set |= 1 << i
			}
		}
	}
}

// All yields the set's rows, in the order of the file.
func (s Set) All() iter.Seq[*Row] {
	return func(yield func(*Row) bool) {
		for rest := s; rest != 0 && yield(&rows[bits.TrailingZeros64(uint64(rest))]); {
			rest &= rest - 1
		}
	}
}

// where returns the set's rows that pass a test.
func (s Set) where(test func(*Row) bool) (found Set) {
	for rest := s; rest != 0; rest &= rest - 1 {
		if test(&rows[bits.TrailingZeros64(uint64(rest))]) {
			found |= rest & -rest
		}
	}
	return found
}

// Costly reports whether one of the set's rows is.
func (s Set) Costly() bool { return s&costly != 0 }

// Request is what the rows look at.
type Request struct {
	// Path is as it was sent, and CleanPath as a server would resolve it. A row must hold for
	// both, so that no trick with dots or escapes carries an exemption to another page.
	Path, CleanPath string
	Query           string
	UserAgent       string
	Header          http.Header
}

// Match returns the rows that fit the request.
func Match(r Request) Set {
	r.Path, r.CleanPath, r.Query = strings.ToLower(r.Path), strings.ToLower(r.CleanPath), strings.ToLower(r.Query)
	found := byPath(r.Path)
	if r.CleanPath != r.Path {
		found &= byPath(r.CleanPath)
	}
	inPath := found
	found |= byQuery(r.Query) | byHeaders(r.Header) | byAccept(r.Header.Get("Accept"))
	found = found.where(func(row *Row) bool { return row.holds(&r) })
	// A folder in WebDAV may be called "archive". But a query or a header does not change what a path is.
	if inPath &= found; !(inPath & -inPath).Costly() {
		found &^= costly
	}
	return found
}

// IsAsset reports whether an ending, in lower case, is that of a picture, style, script, font, sound or video.
func IsAsset(ending string) bool {
	for row := range endings[ending].All() {
		if row.Asset {
			return true
		}
	}
	return false
}

// ShownAsPage reports whether a path that ends like an asset is a forge's page about such a file.
func ShownAsPage(name string) bool {
	for row := range endings[path.Ext(name)].All() {
		if row.Asset && row.NotPath != nil && row.NotPath.MatchString(name) {
			return true
		}
	}
	return false
}

func byPath(name string) (found Set) {
	for segment := range strings.SplitSeq(name, "/") {
		found |= segments[segment]
	}
	file := path.Base(name)
	return found | files[file] | endings[path.Ext(file)] | byText.where(func(row *Row) bool {
		return slices.ContainsFunc(row.Contains, func(word string) bool { return strings.Contains(name, word) })
	})
}

// byAccept reads the choices up to HTML, since whoever prefers that is after a page.
func byAccept(accept string) (found Set) {
	for choice := range strings.SplitSeq(strings.ToLower(accept), ",") {
		mediaType, _, _ := strings.Cut(choice, ";")
		kind, subtype, _ := strings.Cut(strings.TrimSpace(mediaType), "/")
		if subtype == "html" || subtype == "xhtml+xml" {
			break
		}
		vendor, _, _ := strings.Cut(strings.TrimPrefix(subtype, "vnd."), ".")
		if _, suffix, _ := strings.Cut(subtype, "+"); kind == "application" {
			found |= accepted[suffix]
		}
		if found |= accepted[kind] | accepted[subtype] | accepted[vendor]; strings.Contains(choice, "activitystreams") {
			found |= accepted["activity+json"]
		}
	}
	return found
}

func byHeaders(header http.Header) (found Set) {
	for name, values := range header {
		if len(values) > 0 {
			found |= headers[name] | byHeaderEnding.where(func(row *Row) bool { return row.names(row.HeaderEndings, "-"+name, values[0]) })
		}
	}
	return found
}

var unjoined = strings.NewReplacer("_", "", "-", "")

func byQuery(query string) (found Set) {
	for key, value := range parameters(query) {
		found |= keys[key] | keys[key+"="+value] | byKeyEnding.where(func(row *Row) bool { return row.names(row.KeyEndings, "&"+unjoined.Replace(key), value) })
	}
	return found
}

// names reports whether a header or a parameter fits the row by its name's ending, or by its value.
func (row *Row) names(endings []string, name, value string) bool {
	return value != "" &&
		(slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) }) ||
			slices.ContainsFunc(row.ValuePrefixes, func(prefix string) bool { return strings.HasPrefix(value, prefix) })) &&
		!slices.ContainsFunc(row.Except, func(word string) bool { return strings.Contains(name, word) })
}

func (row *Row) holds(r *Request) bool {
	return (row.Path == nil || row.Path.MatchString(r.Path) && (r.CleanPath == r.Path || row.Path.MatchString(r.CleanPath))) &&
		(row.NotPath == nil || !row.NotPath.MatchString(r.CleanPath)) &&
		(row.Query == nil || row.Query.MatchString(r.Query)) &&
		(row.NotHeader == "" || len(r.Header[row.NotHeader]) == 0) &&
		(row.UserAgent == "" || row.UserAgent == r.UserAgent)
}

// parameters yields a query's keys and values. Old forums part them with semicolons, which url.ParseQuery rejects.
func parameters(query string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' }) {
			if key, value, _ := strings.Cut(pair, "="); !yield(key, value) {
				return
			}
		}
	}
}
