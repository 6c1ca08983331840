package accesslog

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Format is a layout of lines, as nginx's log_format or Apache's LogFormat describes it.
type Format struct {
	prefix     string
	parts      []part
	timeLayout string // of the timePiece parts
	escape     string // nginx's: json, none, or empty for its default and Apache's
	// forwardedFirst is set if a forwarding header stands before the peer, in the client's usual place.
	forwardedFirst bool
}

// part is a variable, and the literal text between it and the next.
type part struct {
	*variable
	name     string // as the format spells it
	suffix   string
	quoted   bool
	withArgs bool // $args follows at once, and is read with it
	// sample is a value with the punctuation that all have, which so cannot be what ends one.
	sample string
}

const quotedString = `'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"`

var (
	// A directive is some words, quoted strings with comments between them, and Apache's nickname.
	directivePattern = regexp.MustCompile(`(?s)^((?:[\w./=:-]+\s+)*)((?:(?:` + quotedString + `)(?:\s|#[^\n]*)*)+)[\w-]*\s*;?\s*(?:#[^\n]*)?$`)
	stringPattern    = regexp.MustCompile(`(?s)` + quotedString + `|#[^\n]*`)
	variablePattern  = regexp.MustCompile(`\$(\w+)|\$\{(\w+)\}|%[<>!\d,]*(?:\{([^}]*)\})?[<>]?(\^\w\w|[a-zA-Z%])`)

	strftime         = strings.NewReplacer(known.Strftime...)
	lineContinuation = regexp.MustCompile(`\\\r?\n`)
	configEscapes    = strings.NewReplacer(`\"`, `"`, `\'`, `'`, `\\`, `\`, `\t`, "\t", `\n`, "\n")
)

// ParseFormat takes a whole directive, its quoted strings, the bare format, or the name of a stock format.
func ParseFormat(pasted string) (*Format, error) {
	pasted = strings.TrimSpace(lineContinuation.ReplaceAllString(pasted, ""))
	if stock, ok := known.Stock[pasted]; ok {
		return compile(stock)
	}
	directive := directivePattern.FindStringSubmatch(pasted)
	if directive == nil {
		if strings.HasPrefix(pasted, "log_format") || strings.HasPrefix(pasted, "LogFormat") {
			return nil, errors.New("it is not one whole directive with its format in quotes; a shell may have removed them")
		}
		return compileUsable(configEscapes.Replace(pasted))
	}
	var joined strings.Builder
	for _, s := range stringPattern.FindAllString(directive[2], -1) {
		if s[0] != '#' {
			joined.WriteString(configEscapes.Replace(s[1 : len(s)-1]))
		}
	}
	f, err := compileUsable(joined.String())
	if err == nil {
		_, f.escape, _ = strings.Cut(strings.TrimSpace(strings.ReplaceAll(directive[1], "escape=default", "")), "escape=")
	} else if pasted[0] == '"' && errors.Is(err, errAdjacent) {
		return compileUsable(pasted) // a bare format whose every field is in quotes
	}
	return f, err
}

func compileUsable(format string) (*Format, error) {
	f, err := compile(strings.TrimRight(format, "\n"))
	switch {
	case err != nil:
		return nil, err
	case len(f.parts) == 0:
		return nil, errors.New("it has no $variable or %directive; put it in single quotes, so that the shell leaves it alone")
	case strings.Contains(strings.TrimRight(format, "\n"), "\n"):
		return nil, errors.New("it has a line break in it, and only logs with one line for each request are read")
	case !f.has(timestamp, timePiece):
		return nil, errors.New("it has no time, such as $time_local or %t")
	case !f.has(requestLine) && (!f.has(method) || !f.has(target, path)):
		return nil, errors.New("it has no request: $request or %r, or else a method and a URL")
	case !f.has(userAgent):
		return nil, errors.New("it has no $http_user_agent or %{User-Agent}i, so bots cannot be told from people")
	}
	return f, nil
}

func (f *Format) has(fields ...field) bool {
	return slices.ContainsFunc(f.parts, func(p part) bool { return slices.Contains(fields, p.field) })
}

var errAdjacent = errors.New("nothing stands between two of its fields, so they cannot be told apart")

func compile(format string) (*Format, error) {
	f, quotes, end := new(Format), 0, 0
	addText := func(text string) {
		quotes += strings.Count(text, `"`)
		if len(f.parts) == 0 {
			f.prefix += text
		} else {
			f.parts[len(f.parts)-1].suffix += text
		}
	}
	for _, at := range variablePattern.FindAllStringIndex(format, -1) {
		addText(format[end:at[0]])
		end = at[1]
		m := variablePattern.FindStringSubmatch(format[at[0]:end])
		name, argument, letter := m[1]+m[2], m[3], m[4]
		bracketed := letter == "t" && argument == ""
		if letter == "%" {
			addText("%")
			continue
		} else if bracketed {
			addText("[")
		}
		p := f.newPart(name, argument, letter)
		p.name, p.quoted = m[0], quotes%2 == 1
		if err := f.add(p); err != nil {
			return nil, err
		}
		if bracketed {
			addText("]")
		}
	}
	addText(format[end:])
	return f, nil
}

// newPart takes nginx's name of a variable, or else Apache's %{argument}letter.
func (f *Format) newPart(name, argument, letter string) part {
	argument = strings.TrimPrefix(strings.TrimPrefix(argument, "begin:"), "end:")
	switch letter {
	case "i":
		name = "http_" + argument
	case "o":
		name = "sent_http_" + argument
	default:
		name = cmp.Or(name, known.Aliases[strings.Replace("%{"+argument+"}"+letter, "{}", "", 1)])
	}
	if name == "" && letter == "t" && strings.Contains(argument, "%") {
		layout := strftime.Replace(argument)
		f.timeLayout += layout + " "
		return part{variable: &variable{field: timePiece, spaces: true}, sample: layout}
	}
	return part{variable: lookUp(name), sample: known.Samples[name]}
}

func (f *Format) add(p part) error {
	if p.field == peer && !f.has(peer) {
		f.forwardedFirst = slices.ContainsFunc(f.parts, part.isForwarded) && !f.has(timestamp, timePiece)
	}
	if len(f.parts) > 0 {
		switch last := &f.parts[len(f.parts)-1]; {
		case last.suffix != "", p.field == target, p.field == path: // a URL is found by its slash
		case (last.field == path || last.field == unused) && (p.field == query || p.field == unused):
			last.withArgs = p.field == query && p.name[0] == '$'
			return nil // as in $uri$is_args$args, which is read as one
		default:
			return fmt.Errorf("%w: %s%s", errAdjacent, last.name, p.name)
		}
	}
	f.parts = append(f.parts, p)
	return nil
}
