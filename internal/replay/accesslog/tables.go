package accesslog

import (
	_ "embed"
	"fmt"
	"regexp"
	"time"

	"github.com/BurntSushi/toml"
)

//go:embed formats.toml
var formatsFile string

// tables is formats.toml, which explains each of its keys.
type tables struct {
	TimeLayouts             []string `toml:"time_layouts"`
	ClientEndings           []string `toml:"client_endings"`
	BuiltIn                 []string `toml:"built_in"`
	Strftime                []string
	Stock, Aliases, Samples map[string]string
	Archives                []struct{ Name, Magic, Command string }

	Fields map[string]struct {
		Names          []string
		Digits, Spaces bool
	}
	Durations []struct {
		Names []string
		Unit  time.Duration
	}
	Unread []struct {
		Pattern *regexp.Regexp
		Cause   string
	}
}

var known = func() (t tables) {
	if meta, err := toml.Decode(formatsFile, &t); err != nil || len(meta.Undecoded()) > 0 {
		panic(fmt.Sprintf("accesslog: formats.toml has the unknown keys %v, and the error %v", meta.Undecoded(), err))
	}
	return t
}()
