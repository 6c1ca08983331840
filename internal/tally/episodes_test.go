package tally_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/episode"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/report"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/tally"
	tt "github.com/caddygatekeeper/caddy-gatekeeper/internal/tally/tallytest"
)

func swarmOf(stopped int) episode.Episode {
	return episode.Episode{Kind: episode.Swarm, Site: tt.Blog.Name, Lane: "browsers", Start: tt.Noon, Stopped: stopped}
}

func TestAnEpisodeOutlivesACrashAndThenEnds(t *testing.T) {
	l, crashed, heard := tt.NewLedger(), tally.New(), tt.Noon.Add(5*time.Minute)
	crashed.NoteEpisode(swarmOf(1), tt.Noon)
	crashed.NoteEpisode(swarmOf(900), heard)
	crashed.Save(l, heard)
	after := func(q report.Query) string { return fmt.Sprint(live(t, tally.New(), l, q).Episodes) }
	want := swarmOf(900)
	equal(t, "soon after", after(report.Query{Now: heard.Add(time.Minute)}), fmt.Sprint([]episode.Episode{want}))
	want.End = heard
	later := heard.Add(3 * time.Hour)
	equal(t, "later", after(report.Query{Now: later}), fmt.Sprint([]episode.Episode{want}))
	equal(t, "on another site", after(report.Query{Now: later, Site: tt.Shop.Name}), "[]")
	equal(t, "before the period", after(report.Query{Now: later, Since: later.Add(-time.Hour)}), "[]")
}

func TestAFleetsServersSeeOneEpisode(t *testing.T) {
	l, here, there := tt.NewLedger(), tally.New(), tally.New()
	ended := swarmOf(20)
	ended.Start, ended.End = tt.Noon.Add(time.Second), tt.Noon.Add(time.Minute)
	there.NoteEpisode(ended, ended.End)
	here.NoteEpisode(swarmOf(10), ended.End)
	there.Save(l, ended.End)
	here.Save(l, ended.End)
	equal(t, "episodes", fmt.Sprint(live(t, here, l, report.Query{Now: ended.End}).Episodes), fmt.Sprint([]episode.Episode{swarmOf(30)}))
}

func TestEpisodesHaveACap(t *testing.T) {
	counts, e := tally.New(), swarmOf(1)
	for n := range 1000 {
		e.Site = fmt.Sprint(n, ".example")
		counts.NoteEpisode(e, tt.Noon)
	}
	kept := counts.Episodes(tt.Noon)
	equal(t, "kept", fmt.Sprint(len(kept), " ", kept[len(kept)-1].Site), "200 999.example")
}

func FuzzStoredEpisodes(f *testing.F) {
	f.Add(`[{"kind":"swarm","start":"0001-01-01T00:00:00Z"}]`)
	f.Add("[nu")
	f.Fuzz(func(t *testing.T, episodes string) {
		note := bytes.NewBufferString("GKT\x03")
		packer := gzip.NewWriter(note)
		fmt.Fprintf(packer, `{"start":0,"step":300,"episodes":%s}`, episodes)
		equal(t, "error", packer.Close(), nil)
		l, counts := withNote(note.Bytes()), tally.New()
		tt.Reader().Record(counts, 1)
		r := live(t, counts, l, report.Query{Now: tt.Noon})
		equal(t, "requests", r.Requests, 1)
		equal(t, "error", r.WriteHTML(io.Discard), nil)
	})
}
