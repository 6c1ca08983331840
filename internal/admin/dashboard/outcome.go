package dashboard

import (
	"fmt"
	"net/url"
	"slices"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/admin"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/report"
)

// outcome words the result of the change that a redirect names. Anyone can write such
// a link, and Back leads to an old one, so it tells only what holds now.
func (d *Dashboard) outcome(query url.Values, site string) *report.Notice {
	prefix, err := clientip.ParseRange(query.Get("address"))
	done := query.Get("done")
	if err != nil || origins[done] == "" {
		return nil
	}
	notice := d.state(done, ledger.BanKey{Prefix: prefix, Site: within(site, query.Get("on")), Origin: origins[done]}, site)
	if query.Has("unsaved") {
		notice.Tone, notice.Lines = report.Bad, append(notice.Lines, "Beware: "+admin.ErrNotSaved.Error()+".")
	}
	notice.Live = true
	return &notice
}

func (d *Dashboard) state(done string, key ledger.BanKey, site string) report.Notice {
	address := clientip.String(key.Prefix)
	subject := admin.Noun(key.Origin) + " on " + address
	records := slices.DeleteFunc(d.Admin.List(key.Origin, key.Site), func(record *ledger.Ban) bool { return !record.Prefix.Overlaps(key.Prefix) })
	made, ended := d.Admin.Ledger.Find(key), done == unban || done == revoke
	switch notes := d.Admin.Notes(key); {
	case ended && len(records) == 0:
		return report.Notice{Tone: report.Good, Title: "No " + subject + " is in force now."}
	case ended:
		return report.Notice{Tone: report.Caution, Title: "Still in force within or around " + address + ":", Lines: d.titles(records, site)}
	case !made.Active(d.Admin.Now()):
		return report.Notice{Tone: report.Caution, Title: "That " + subject + " is not in force now."}
	case len(notes) > 0:
		// A note says why it may have no effect, so that comes first.
		return report.Notice{Tone: report.Caution, Title: notes[0], Lines: append(notes[1:], "On record: "+admin.TellBan(made).Title)}
	}
	return report.Notice{Tone: report.Good, Title: admin.TellBan(made).Title}
}

func (d *Dashboard) titles(records []*ledger.Ban, site string) (titles []string) {
	const shown = 10
	for _, record := range records[:min(len(records), shown)] {
		titles = append(titles, admin.TellBan(d.Source.Tally.Shown(admin.SeenFrom(site, record))).Title)
	}
	if len(records) > shown {
		titles = append(titles, fmt.Sprintf("And %d more.", len(records)-shown))
	}
	return titles
}
