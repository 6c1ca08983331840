package browser

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
)

// deskPage is an htmx app. Its widgets load one another in turn, as fast as they can, where a real one would poll all day.
const deskPage = `<!doctype html><title>A desk</title><script src="/desk/htmx.js"></script><h1>A desk</h1>
<p><button id="poll" hx-get="/private/desk/widget/0" hx-target="#widget">Poll</button>
<button id="order" hx-post="/private/desk/order" hx-target="#orders">Order</button>
<a id="export" href="/private/desk/export" download>Export</a> <a id="archive" href="/private/desk/export.zip" download>Archive</a>
<div id="widget"></div><div id="orders"></div>
<form method="post" action="/private/desk/note"><input name="note" value="a long letter"><button id="send">Send</button></form>
<form method="post" action="/private/desk/note" enctype="multipart/form-data"><input type="file" name="file"><button id="upload">Upload</button></form>
<script>
const picked = new DataTransfer();
picked.items.add(new File(["x".repeat(100000)], "scan.txt"));
document.querySelector("[type=file]").files = picked.files;
</script>`

const (
	deskPages = "scraping {\npages 5/24h\n}\n"
	// deskPolls is past ten times that limit, which bounds a reader's different fragments, and past every budget.
	deskPolls, deskWidgets = 60, 7
)

// desk is the server of that app.
type desk struct {
	http.ServeMux
	orders, uploaded atomic.Int64
}

// htmxFile is where .ci/run installs it.
func htmxFile(t *testing.T) string {
	cache, err := os.UserCacheDir()
	gt.Must(t, err)
	path := filepath.Join(cache, "caddy-gatekeeper/npm/node_modules/htmx.org/dist/htmx.min.js")
	if _, err := os.Stat(path); err != nil {
		gt.Need(t, path)
	}
	return path
}

// visitDesk opens the app, while nothing is held against the reader's address.
func visitDesk(t *testing.T, b *browser, options string) *trip {
	d, htmx := new(desk), htmxFile(t)
	answer := func(pattern string, body func(*http.Request) string) {
		d.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/html")
			w.Header().Set("Cache-Control", "no-store")
			fmt.Fprint(w, body(r))
		})
	}
	answer("/desk", func(*http.Request) string { return deskPage })
	d.HandleFunc("/desk/htmx.js", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, htmx) })
	var polls atomic.Int64
	answer("/private/desk/widget/", func(*http.Request) string {
		n := polls.Add(1)
		if n%deskPolls == 0 {
			return fmt.Sprintf("[polled %d]", n)
		}
		return fmt.Sprintf(`<p hx-get="/private/desk/widget/%d" hx-trigger="load" hx-target="#widget" hx-swap="innerHTML settle:0ms">Widget</p>`, n%deskWidgets)
	})
	d.HandleFunc("/private/desk/order", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, fmt.Sprint("/private/desk/orders/", d.orders.Add(1)), http.StatusSeeOther)
	})
	answer("/private/desk/orders/", func(*http.Request) string { return fmt.Sprintf("[orders: %d]", d.orders.Load()) })
	d.HandleFunc("/private/desk/{export}", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Disposition", "attachment; filename=orders.zip")
		w.Header().Set("Content-Type", "application/zip")
		fmt.Fprint(w, "the file")
	})
	// A form is answered with a page, and an upload with a redirect to one.
	d.HandleFunc("/private/desk/note", func(w http.ResponseWriter, r *http.Request) {
		file, _, err := r.FormFile("file")
		if err != nil {
			fmt.Fprintf(w, "<!doctype html>[a note of %d letters]", len(r.FormValue("note")))
			return
		}
		size, _ := io.Copy(io.Discard, file) // the receipt would show a cut one
		d.uploaded.Add(size)
		http.Redirect(w, r, "/private/desk/receipt", http.StatusSeeOther)
	})
	answer("/private/desk/receipt", func(*http.Request) string { return fmt.Sprintf("[%d bytes are stored]", d.uploaded.Load()) })

	v := visitShop(t, b, options, "@desk path /desk* /private/desk/*", "reverse_proxy @desk "+serve(t, d))
	v.open("/desk", "A desk")
	return v
}

// reach has somebody else at the reader's address take pages, until it is refused for that reason.
func (v *trip) reach(reason string) {
	v.t.Helper()
	n := 0
	gt.Eventually(v.t, "the limit of "+reason, func() bool {
		n++
		return v.caddy.Do(gt.Person(reader, fmt.Sprint("/private/", n)).On(v.host)).Outcome() == reason
	})
}

// work uses all of the app that loads no page. round counts from one.
func (v *trip) work(round int, download string) {
	v.t.Helper()
	before := v.refused()
	gt.Must(v.t, v.click("#poll"))
	v.sees(fmt.Sprintf("[polled %d]", round*deskPolls))
	gt.Must(v.t, v.click("#order"))
	v.sees(fmt.Sprintf("[orders: %d]", round))
	gt.Must(v.t, v.click(download))
	v.expectDownload("orders.zip")
	if refused := v.refused(); refused != before {
		v.t.Errorf("refused:\n%s", refused)
	}
}

// hardships are what an address can meet: the options, how it comes about, and the reason that a page is then refused for.
var hardships = map[string]struct {
	options string
	begin   func(*trip)
	reason  string
}{
	"scraping":          {deskPages, func(v *trip) { v.reach("scraping") }, "scraping"},
	"heavy":             {"strict\nheavy 20/10m", func(v *trip) { v.reach("heavy") }, "heavy"},
	"a swarm":           {deskPages + swarm, func(*trip) {}, "swarm"},
	"a neighbour's ban": {deskPages, (*trip).ban, "banned"},
}

func TestAnAppOutlastsEveryLimit(t *testing.T) {
	cases := map[string]func(*testing.T, *browser){"a worker's app in a swarm": aWorkersAppReachesItsAPIHostInASwarm}
	for name, hardship := range hardships {
		cases[name+", a day"] = func(t *testing.T, b *browser) {
			v := visitDesk(t, b, hardship.options)
			hardship.begin(v)
			if hardship.reason == "swarm" && b.name == "firefox" {
				v.work(1, "#archive") // only its URL tells this from a swarm's page
			} else {
				v.work(1, "#export")
			}
			v.follow("#send", "[a note of 13 letters]")
			// The limit was in force all along, and the app works with a pass too.
			v.open("/private/a", askedToConfirm)
			v.expectRefused("/private/a " + hardship.reason)
			v.press("An article")
			v.open("/desk", "A desk")
			v.work(2, "#export")
		}
		cases[name+", an upload"] = func(t *testing.T, b *browser) {
			v := visitDesk(t, b, hardship.options)
			hardship.begin(v)
			if hardship.reason != "swarm" && b.name == "firefox" {
				// The redirect might be a download's.
				v.follow("#upload", "[100000 bytes are stored]")
				return
			}
			v.follow("#upload", askedToConfirm)
			v.expectRefused("/private/desk/receipt " + hardship.reason)
			v.press("[100000 bytes are stored]")
		}
	}
	inEachBrowser(t, settings{}, cases)
}

// The server sees no navigation, and the API host never sees a page or a cookie.
func aWorkersAppReachesItsAPIHostInASwarm(t *testing.T, b *browser) {
	v := visitShop(t, b, swarm)
	v.installWorker("/caching.js")
	v.open("/app?source=https://api."+v.host+"/api/data", "[controlled]", data)
	v.expectRefused("")
	v.caddy.Expect("swarm", gt.Newcomer(1, "/api/data").On("api."+v.host))
}
