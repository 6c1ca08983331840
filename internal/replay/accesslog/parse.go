package accesslog

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const giveFormat = "give the server's log_format or LogFormat line with --log-format"

// Why a line gave no entry.
var (
	// These are no faults, in a log that has requests too.
	errBlank          = errors.New("it is blank")
	errNotAccess      = errors.New("it is no request")
	errCaddyMessage   = fmt.Errorf("%w, but one of Caddy's own messages; a site's `log` directive turns its access log on", errNotAccess)
	errOtherMessage   = fmt.Errorf("%w, or its JSON has keys that are not known; for an access log, %s", errNotAccess, giveFormat)
	errCloudflaresOwn = fmt.Errorf("%w of a visitor's, as its ClientRequestSource is not eyeball", errNotAccess)

	errUnknownFormat = errors.New("it is in no format that is read by itself; " + giveFormat)
	errAmbiguous     = errors.New(giveFormat)
	errMisfit        = errors.New("it does not fit --log-format")
	errExtraFields   = fmt.Errorf("%w: several fields stand in the place of the user's name", errMisfit)
	errTooLong       = errors.New("it is longer than 1 MiB")
	errBadJSON       = errors.New("its JSON is broken or cut off")
	errBadTime       = errors.New("its time is missing or in an unknown format")
	errNoRequest     = errors.New("it holds no HTTP request")
	errBadStatus     = errors.New("its status or size is not a number")
	errCutOff        = errors.New("it ends inside a quoted field")
	errNoAgent       = errors.New("it has no field for the User-Agent, or has it redacted")
)

// parser reads the lines of one log. Without a format, each may have any that is known.
type parser struct {
	format *Format
	counts logCounts

	matcher   matcher
	pieces    string // of a line that Docker has cut
	sawMillis bool   // among Caddy's durations
}

func (p *parser) parse(line string) (*Entry, error) {
	p.counts.line = line
	if len(line) >= maxLine {
		return nil, errTooLong
	}
	if inner, ok := p.unwrap(trim(line)); ok {
		line = strings.TrimRight(inner, "\r\n")
		p.counts.line = line
	}
	if trim(line) == "" {
		return nil, errBlank
	}
	if p.format != nil {
		return p.parseGiven(line)
	}
	e, cause := p.parseKnown(trim(line))
	if isUnknown(cause) || errors.Is(cause, errAmbiguous) {
		for _, bare := range withoutPrefixes(trim(line)) {
			if e, err := p.parseKnown(trim(bare)); !isUnknown(err) {
				return e, err
			}
		}
	}
	return e, cause
}

// isUnknown reports whether a line's cause is that it fits no known format.
func isUnknown(cause error) bool {
	return errors.Is(cause, errUnknownFormat) || errors.Is(cause, errCutOff)
}

var builtIn = func() (formats []*Format) {
	for _, format := range known.BuiltIn {
		f, err := compile(format)
		if err != nil {
			panic(err)
		}
		formats = append(formats, f)
	}
	return formats
}()

func (p *parser) parseKnown(line string) (*Entry, error) {
	if strings.HasPrefix(line, "{") {
		return p.parseJSON(line)
	}
	cause := errUnknownFormat
	for _, f := range builtIn {
		vs, fits := p.matcher.match(f, line)
		if !fits {
			if p.matcher.cutOff {
				cause = errCutOff
			}
			continue
		}
		switch doubt := p.counts.checkAmbiguity(f, vs); {
		case doubt == nil && !vs.has(userAgent):
			return nil, errNoAgent
		case doubt == nil:
			return p.textEntry(f, vs)
		case !errors.Is(doubt, errUnknownFormat) && !errors.Is(cause, errAmbiguous):
			cause = doubt
		}
	}
	if e, err := p.parseConsole(line); !errors.Is(err, errUnknownFormat) {
		return e, err
	}
	return nil, cause
}

// parseGiven tries a line without a collector's prefix first, since the format's fields might swallow one.
// White space at either end is the saving's, unless it stands beside an empty field.
func (p *parser) parseGiven(line string) (_ *Entry, cause error) {
	line = strings.TrimLeft(line, "\x00\ufeff")
	bare := withoutCollector(line)
	for _, reading := range slices.Compact([]string{trim(bare), bare, trim(line), line}) {
		vs, fits := p.matcher.match(p.format, reading)
		if !fits {
			cause = cmp.Or(cause, p.matcher.misfit())
			continue
		}
		// A user's name may have spaces, and so takes up any fields that the format lacks.
		if slices.Contains(strings.Fields(vs.text[user]), "-") {
			return nil, errExtraFields
		}
		e, err := p.textEntry(p.format, vs)
		if err == nil {
			return e, nil
		}
		cause = cmp.Or(cause, err)
	}
	return nil, cause
}

func (p *parser) textEntry(f *Format, vs *values) (*Entry, error) {
	e, err := vs.entry(f.timeLayout)
	if err == nil {
		e.PeerIsProxy = f.forwardedFirst
		p.counts.addFields(f, vs, f != p.format)
	}
	return e, err
}

// trim removes, besides white space, the BOM of each of several concatenated files,
// and the NULs that are left when a log is truncated under its writer.
func trim(line string) string {
	return strings.TrimFunc(line, func(r rune) bool { return r <= ' ' || r == '\ufeff' })
}

// collectorPrefix is what is put before a line by Docker Compose ("web-1  | ") or kubectl; and by journalctl
// or syslog ("May 17 10:05:03 host caddy[7]: "), docker logs -t or a Kubernetes node.
var collectorPrefix = regexp.MustCompile(`^(?:[\w.-]+ +\| |\[pod/\S+\] )?` +
	`(?:(?:<\d+>)?(?:\pL{3} [ \d]\d [\d:.]{8,}|\d{4}-\d\d-\d\dT\S+) \S+ \S+: |\d{4}-\d\d-\d\dT\S+ (?:std(?:out|err) F )?)?`)

func withoutCollector(line string) string { return line[len(collectorPrefix.FindString(line)):] }

// withoutPrefixes also returns what follows anything that might be a prefix. The known formats are strict enough for that.
func withoutPrefixes(line string) (readings []string) {
	if start := strings.IndexByte(line, '"') - 1; start > 0 && strings.HasPrefix(line[start:], `{"level":`) {
		readings = append(readings, line[start:])
	}
	if bare := withoutCollector(line); bare != line {
		readings = append(readings, bare)
	}
	for _, end := range [...]string{" | ", ": "} {
		// After a lone dash comes the user's name, in which a client may write anything, an address too.
		if prefix, rest, ok := strings.Cut(line, end); ok && !strings.ContainsAny(prefix, "\"\t") && !slices.Contains(strings.Fields(prefix), "-") {
			readings = append(readings, rest)
		}
	}
	return readings
}
