package caddyfile

import (
	"errors"
	"slices"
	"strings"

	lexer "github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/policy"
)

// option is one line that a block accepts.
type option struct {
	usage   string // its name, then its values
	repeats bool
	// read gets the line as a dispenser that stands on the option's name.
	read func(line *lexer.Dispenser) error
}

// errUsage makes parse show the option's usage.
var errUsage = errors.New("wrong values")

// parse reads the option's line, and then runs check, which may be nil. Every error names its file and line.
func (o option) parse(line *lexer.Dispenser, check func() error) error {
	line.Next()
	err := o.read(line)
	if err == nil && check != nil {
		err = check()
	}
	if err == nil || strings.Contains(err.Error(), ", at "+line.File()+":") {
		return err
	}
	line.Reset()
	line.Next()
	if errors.Is(err, errUsage) {
		return line.Errf("wrong values for %s; accepted: %s", line.Val(), o.usage)
	}
	return line.WrapErr(err)
}

// block is a line with no values, and a block of options. check judges all that has been read
// so far, as it will judge the JSON. Running it after each line puts an error on the line that caused it.
func block(usage string, check func() error, options ...option) option {
	return option{usage: usage, read: func(d *lexer.Dispenser) error {
		if d.NextArg() {
			return errUsage
		}
		names, seen := make([]string, len(options)), map[string]bool{}
		for i, o := range options {
			names[i], _, _ = strings.Cut(o.usage, " ")
		}
		for nesting := d.Nesting(); d.NextBlock(nesting); {
			name := d.Val()
			i := slices.Index(names, name)
			if i < 0 {
				return d.Errf("unknown option %q; accepted: %s", name, strings.Join(names, ", "))
			}
			if seen[name] && !options[i].repeats {
				return d.Errf("%s is given twice; accepted: one `%s`", name, options[i].usage)
			}
			seen[name] = true
			if err := options[i].parse(d.NewFromNextSegment(), check); err != nil {
				return err
			}
		}
		return nil
	}}
}

// nonEmpty makes it a mistake if a block leaves its settings unset.
func nonEmpty[T comparable](settings *T, o option) option {
	return option{usage: o.usage, read: func(line *lexer.Dispenser) error {
		var unset T
		if err := o.read(line); err != nil || *settings != unset {
			return err
		}
		return errUsage
	}}
}

const many = 1 << 30

// words is a line whose values number from least to most, with no block after them.
func words(usage string, least, most int, set func(args []string) error) option {
	return option{usage: usage, read: func(line *lexer.Dispenser) error {
		args := line.RemainingArgs()
		if len(args) < least || len(args) > most || slices.Contains(args, "") || line.Next() {
			return errUsage
		}
		return set(args)
	}}
}

func flag(name string, to *bool) option {
	return words(name, 0, 0, func([]string) error {
		*to = true
		return nil
	})
}

func single[T any](usage string, to *T) option {
	return words(usage, 1, 1, func(args []string) (err error) {
		*to, err = policy.Parse[T](args[0])
		return err
	})
}

func list[T any](usage string, to *[]T) option {
	return words(usage, 1, many, func(args []string) error {
		values, err := policy.Parse[[]T](args)
		*to = append(*to, values...)
		return err
	})
}

func repeatable(o option) option {
	o.repeats = true
	return o
}
