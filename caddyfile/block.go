package caddyfile

import (
	"encoding"
	"errors"
	"fmt"
	"slices"
	"strings"

	lexer "github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
)

// option is one line that a block accepts.
type option struct {
	usage   string // its name, then its values
	repeats bool
	// read gets the line as a dispenser that stands on the option's name.
	read func(line *lexer.Dispenser) error
}

func (o option) name() string {
	name, _, _ := strings.Cut(o.usage, " ")
	return name
}

// errUsage makes readBlock show the option's usage.
var errUsage = errors.New("wrong values")

// readBlock reads the block that follows d's line. Every error names its file and line.
func readBlock(d *lexer.Dispenser, owner string, options []option) error {
	seen := map[string]bool{}
	for nesting := d.Nesting(); d.NextBlock(nesting); {
		name := d.Val()
		i := slices.IndexFunc(options, func(o option) bool { return o.name() == name })
		if i < 0 {
			names := make([]string, len(options))
			for i, o := range options {
				names[i] = o.name()
			}
			return d.Errf("unknown %s option %q; accepted: %s", owner, name, strings.Join(names, ", "))
		}
		if seen[name] && !options[i].repeats {
			return d.Errf("%s is given twice; accepted: one `%s`", name, options[i].usage)
		}
		seen[name] = true

		line := d.NewFromNextSegment()
		line.Next()
		place := fmt.Sprintf(", at %s:", line.File())
		err := options[i].read(line)
		if errors.Is(err, errUsage) {
			err = fmt.Errorf("wrong values for %s; accepted: %s", name, options[i].usage)
		}
		if err != nil && !strings.Contains(err.Error(), place) {
			line.Reset()
			line.Next()
			err = line.WrapErr(err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

const many = 1 << 30

// values returns a line's values, which must number from least to most, with no block after them.
func values(line *lexer.Dispenser, least, most int) ([]string, error) {
	args := line.RemainingArgs()
	if len(args) < least || len(args) > most || slices.Contains(args, "") || line.Next() {
		return nil, errUsage
	}
	return args, nil
}

func flag(name string, to *bool) option {
	return option{usage: name, read: func(line *lexer.Dispenser) error {
		*to = true
		_, err := values(line, 0, 0)
		return err
	}}
}

func single(usage string, set func(string) error) option {
	return option{usage: usage, read: func(line *lexer.Dispenser) error {
		args, err := values(line, 1, 1)
		if err != nil {
			return err
		}
		return set(args[0])
	}}
}

func parsed(usage string, to encoding.TextUnmarshaler) option {
	return single(usage, func(value string) error { return to.UnmarshalText([]byte(value)) })
}

// word sets a string. check, which may be nil, runs after it is set.
func word(usage string, to *string, check func(string) error) option {
	return single(usage, func(value string) error {
		if *to = value; check == nil {
			return nil
		}
		return check(value)
	})
}

// list appends a line's values, and checks each one after it is appended.
func list(usage string, to *[]string, check func(string) error) option {
	return option{usage: usage, read: func(line *lexer.Dispenser) error {
		args, err := values(line, 1, many)
		for i := 0; err == nil && i < len(args); i++ {
			*to = append(*to, args[i])
			err = check(args[i])
		}
		return err
	}}
}

func repeatable(o option) option {
	o.repeats = true
	return o
}
