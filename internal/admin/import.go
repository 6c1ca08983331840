package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gaissmai/bart"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
)

// Imported is the answer to an import.
type Imported struct {
	Imported  int      `json:"imported"`
	Unchanged int      `json:"unchanged,omitempty"` // repeats, and those that were in force for as long already
	Ended     int      `json:"ended,omitempty"`     // their time had passed
	Skipped   int      `json:"skipped,omitempty"`   // no ban would bind them
	Warnings  []string `json:"warnings,omitempty"`
}

const maxWarnings = 20

func (i *Imported) warn(place string, warnings ...string) {
	for _, warning := range warnings {
		if len(i.Warnings) < maxWarnings {
			i.Warnings = append(i.Warnings, place+": "+warning)
		} else if len(i.Warnings) == maxWarnings {
			i.Warnings = append(i.Warnings, "Further warnings are left out.")
		}
	}
}

// entry is a record to import, and where the file has it.
type entry struct {
	ledger.Ban
	place, typed string
}

// Import takes in a file of bans, or of allowances if origin is ledger.Allowed: all of it, or on an
// error nothing. The file is any number of exports, whose records keep their own sites, times and
// notes, or a plain list of addresses, which get those of terms.
func (s *Service) Import(ctx context.Context, origin ledger.Origin, file io.Reader, terms BanRequest) (result Imported, err error) {
	now := s.Now()
	entries, err := readImport(file, origin, terms, now)
	if err != nil {
		return result, fmt.Errorf("%w; nothing was imported", err)
	}
	var allowances []*ledger.Ban
	if origin != ledger.Allowed {
		allowances = s.List(ledger.Allowed, terms.Site)
	}
	var allowed bart.Lite
	for _, allowance := range allowances {
		allowed.Insert(allowance.Prefix)
	}
	var records []ledger.Ban
	before, sites := map[ledger.BanKey]*ledger.Ban{}, map[string]bool{}
	for _, e := range entries {
		if !e.Active(now) {
			result.Ended++
			continue
		}
		// Published blocklists hold private ranges, which must not keep the rest out.
		if err := s.checkBinds(origin, e.Prefix); err != nil {
			result.Skipped++
			result.warn(e.place+" was skipped", err.Error()+".")
			continue
		}
		result.warn(e.place, append(Concerns(e.typed), s.rangeNotes(e.BanKey)...)...)
		// Remaining reads every allowance, so it is asked only when it will add a warning.
		if len(result.Warnings) <= maxWarnings && allowed.OverlapsPrefix(e.Prefix) {
			result.warn(e.place, Remaining(allowances, e.Prefix)...)
		}
		records, before[e.BanKey], sites[e.Site] = append(records, e.Ban), s.Ledger.Find(e.BanKey), true
	}
	if err := s.Ledger.AddManual(records, now); err != nil {
		return Imported{}, err
	}
	for key, old := range before {
		if ban := s.Ledger.Find(key); !old.Active(now) || ban != nil && (!ban.Until.Equal(old.Until) || ban.Comment != old.Comment) {
			result.Imported++
		}
	}
	result.Unchanged = len(records) - result.Imported
	// Sites have a cap of their own, so that many odd lines do not hide that none has any effect.
	var notes []string
	for _, name := range slices.Sorted(maps.Keys(sites)) {
		if len(notes) < maxWarnings {
			notes = slices.Compact(append(notes, s.siteNotes(ledger.BanKey{Site: name, Origin: origin})...))
		}
	}
	result.Warnings = append(result.Warnings, notes...)
	return result, s.save(ctx)
}

// Covering returns the place of the first ban in a file to import that would bind addr, or "".
func Covering(file io.Reader, addr netip.Addr, now time.Time) string {
	entries, _ := readImport(file, ledger.Manual, BanRequest{}, now) // Import tells of the error
	for _, e := range entries {
		if e.Prefix.Contains(addr) && e.Active(now) && e.Origin != ledger.Observed && !clientip.Local(e.Prefix) {
			return e.place
		}
	}
	return ""
}

// exportStart tells JSON from a list that begins with an IPv6 address in brackets.
var exportStart = regexp.MustCompile(`^\s*(\[\s*[]{"]|\[\s*$|\{|null\s*$)`)

func readImport(file io.Reader, origin ledger.Origin, terms BanRequest, now time.Time) ([]entry, error) {
	decoded, err := io.ReadAll(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	// Files that were joined bring their byte-order marks along.
	content := strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n").Replace(string(decoded))
	switch {
	case strings.TrimSpace(content) == "":
		return nil, errors.New("the file is empty")
	case !exportStart.MatchString(content):
		return readList(content, origin, terms, now)
	case terms != BanRequest{}:
		return nil, errors.New("an export takes no site, length or reason, as each of its records has its own")
	}
	return readExports(content, origin)
}

// readList reads one address or range a line. A comment begins with # or, as in Spamhaus's lists, a semicolon.
func readList(content string, origin ledger.Origin, terms BanRequest, now time.Time) (entries []entry, err error) {
	const padding = " \t\u00a0\",;"
	number := 0
	for line := range strings.Lines(content) {
		number++
		line, _, _ = strings.Cut(line, "#")
		address, comment, _ := strings.Cut(strings.TrimSpace(line), ";")
		if address = strings.Trim(address, padding); address == "" {
			continue
		}
		prefix, err := clientip.ParseRange(text.Clip(address, 100))
		if err != nil {
			return nil, fmt.Errorf("line %d: %w; accepted: one on each line, and comments after #", number, err)
		}
		next, _, _ := strings.Cut(comment, ";")
		if _, err := clientip.ParseRange(strings.Trim(next, padding)); err == nil {
			return nil, fmt.Errorf("line %d has several addresses; accepted: one on each line", number)
		}
		if len(entries) == ledger.MaxManualBans {
			return nil, fmt.Errorf("%w: the list has more than the limit of %d", ledger.ErrTooManyBans, ledger.MaxManualBans)
		}
		entries = append(entries, entry{terms.record(prefix, origin, now), fmt.Sprint("line ", number), address})
	}
	return entries, nil
}

func readExports(content string, origin ledger.Origin) (entries []entry, err error) {
	const accepted = "accepted: what `bans --format json` or `allowed --format json` prints, or one address on each line"
	for exports := json.NewDecoder(strings.NewReader(content)); ; {
		var records []json.RawMessage
		switch err := exports.Decode(&records); {
		case errors.Is(err, io.EOF):
			return entries, nil
		case err != nil:
			return nil, fmt.Errorf("%s; %s", describeJSONError(err, content), accepted)
		}
		for _, record := range records {
			e := entry{place: fmt.Sprint("record ", len(entries)+1)}
			if err := e.readRecord(string(record), origin); err != nil {
				return nil, fmt.Errorf("%s: %w; %s", e.place, err, accepted)
			}
			entries = append(entries, e)
		}
	}
}

func (e *entry) readRecord(record string, origin ledger.Origin) (err error) {
	ban := &e.Ban
	fields := json.NewDecoder(strings.NewReader(record))
	// A misspelt "until" would make a ban without an end.
	fields.DisallowUnknownFields()
	if err := fields.Decode(ban); err != nil {
		return errors.New(describeJSONError(err, record))
	}
	isBan := ban.Origin == ledger.Manual || ban.Origin == ledger.Automatic || ban.Origin == ledger.Observed
	switch {
	case !ban.Prefix.IsValid():
		return errors.New("it has no prefix")
	case origin == ledger.Allowed && !ban.IsAllowance():
		return fmt.Errorf("its origin is %q, not allowed", ban.Origin)
	case origin != ledger.Allowed && !isBan:
		return fmt.Errorf("its origin is %q, not manual, automatic or observed", ban.Origin)
	}
	ban.Site, e.typed = SiteName(ban.Site), ban.Prefix.String()
	ban.Prefix, err = clientip.ParseRange(e.typed)
	return err
}

// describeJSONError keeps Go's type names out of what the owner reads.
func describeJSONError(err error, document string) string {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if field := wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:]; field != "" {
			return fmt.Sprintf("%q cannot be a JSON %s", field, wrong.Value)
		}
		return fmt.Sprintf("a JSON %s does not belong here", wrong.Value)
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Sprintf("line %d: %v", 1+strings.Count(document[:min(int(syntax.Offset), len(document))], "\n"), err)
	}
	if stamp, ok := errors.AsType[*time.ParseError](err); ok {
		return fmt.Sprintf("%q is not a time such as 2030-01-31T12:00:00Z", stamp.Value)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return "the JSON is cut short"
	}
	return strings.TrimPrefix(err.Error(), "json: ")
}
