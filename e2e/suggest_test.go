package e2e

import (
	"compress/gzip"
	"errors"
	"fmt"
	"html"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/report"
	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
)

var href = regexp.MustCompile(`(?:href|src)=(?:"([^"]*)"|'([^']*)')`)

// crawlAll follows every link of a site that its robots.txt allows, and returns the URLs that it was served.
func crawlAll(t *testing.T, c *gt.Caddy, host, robotsTxt string) (served map[string]bool) {
	file, queue, seen := rules.Parse([]byte(robotsTxt)), []string{"/"}, map[string]bool{"/": true}
	served = map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		if len(seen) > 2000 {
			t.Fatal("the crawl does not end")
		}
		// Like today's crawls, it comes from many addresses.
		answer := c.Do(gt.Request{Host: host, Target: queue[0], Agent: gt.Polite, From: fmt.Sprint("203.0.113.", len(served)%200)})
		if answer.Header.Get("Gatekeeper-Reason") != "" {
			t.Fatalf("%s: %s", queue[0], answer.Outcome())
		}
		served[queue[0]] = true
		base, _ := url.Parse("http://" + host + queue[0])
		for _, match := range append(href.FindAllStringSubmatch(answer.Body, -1), []string{"", answer.Header.Get("Location"), ""}) {
			if link, err := base.Parse(html.UnescapeString(match[1] + match[2])); err == nil && link.Host == host {
				if target := link.RequestURI(); !seen[target] && file.Allowed("HeronBot", target) {
					seen[target], queue = true, append(queue, target)
				}
			}
		}
	}
	return served
}

// application is a real one, set up as its guide says.
type application struct {
	guide, host, folder, socket string // as the guide names them
	command                     func(socket string) *exec.Cmd

	named        []string // in the suggestions
	closed, open []string // URLs, afterwards
	// programs are still served once the gate enforces.
	programs []gt.Request
}

func (app application) start(t *testing.T) (socket string) {
	socket = filepath.Join(gt.New(t, gt.Setup{}).Home, "app")
	server := app.command(socket)
	gt.Must(t, server.Start())
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() }) // which only says that it was killed
	gt.Eventually(t, "the application to listen", func() bool {
		_, err := os.Stat(socket)
		return err == nil
	})
	return socket
}

// followGuide crawls the application, pastes what suggest prints, and crawls it again.
func followGuide(t *testing.T, app application) {
	const before = "User-agent: *\nDisallow: /admin/\n\nUser-agent: HeronBot\nDisallow: /admin/\n"
	c, socket := gt.New(t, gt.Setup{}), app.start(t)
	// Each crawl has a host of its own, whose rules are not new and whose figures are apart.
	addSite := func(host, robotsTxt string) {
		write(t, c.Path(host+"/robots.txt"), robotsTxt)
		c.Caddyfile += fromGuide(t, app.guide, "caddyfile", 0,
			app.host+" {", "http://"+host+" {\nlog {\noutput file $HOME/access.log\n}", app.folder, c.Path(host), app.socket, socket)
	}
	addSite("warm.test", before)
	addSite("before.test", before)
	c.Start()
	// The application's caches are filled first, or the second crawl would gain by them.
	crawlAll(t, c, "warm.test", "User-agent: *\nDisallow: /*do=\nDisallow: /*/*/\nAllow: /lib/")
	gt.Contains(t, c.Gatekeeper("suggest", "--site", "before.test"), "too little traffic")
	first := crawlAll(t, c, "before.test", before)

	lines := c.Gatekeeper("suggest", "--site", "before.test")
	t.Log("\n" + lines)
	gt.Contains(t, lines, append(app.named, "User-agent: *\nUser-agent: HeronBot\n", "Stops HeronBot")...)
	gt.Contains(t, c.Gatekeeper("suggest", "--robots", write(t, c.Path("robots.txt"), before), "--site", "before.test", c.Path("access.log")), append(app.named, "of the site's time")...)
	c.Gatekeeper("lint", write(t, c.Path("robots.txt"), before+lines))

	addSite("after.test", before+lines)
	c.Reload()
	second := crawlAll(t, c, "after.test", before+lines)
	for _, target := range app.closed {
		if !first[target] || second[target] {
			t.Errorf("%s: crawled before %t, and after %t", target, first[target], second[target])
		}
	}
	for _, target := range app.open {
		if !second[target] {
			t.Errorf("%s is no longer crawled", target)
		}
	}
	cost := func(host string) float64 {
		return decode[report.Report](t, c.Gatekeeper("report", "--site", host, "--format", "json")).Cost.Total
	}
	was, is := cost("before.test"), cost("after.test")
	t.Logf("%d URLs took %.2f s, and then %d took %.2f s", len(first), was, len(second), is)
	if is >= was/5 {
		t.Error("the second crawl cost a fifth or more")
	}

	c.Caddyfile = strings.ReplaceAll(c.Caddyfile, observe, "")
	c.Reload()
	c.Expect("disallowed", bot(gt.Polite, "198.51.100.1", app.closed[0]).On("after.test"))
	c.Expect("served", gt.Person("198.51.100.2", app.closed[0]).On("after.test"))
	for _, program := range app.programs {
		c.Expect("served", program.On("after.test"))
	}
}

func TestTheForgeGuideOnCgit(t *testing.T) {
	t.Parallel()
	gt.Need(t, "/usr/lib/cgit/cgit.cgi")
	fcgiwrap, dir := gt.Need(t, "fcgiwrap", "/usr/sbin/fcgiwrap"), t.TempDir()
	git := func(args ...string) {
		cmd := exec.Command(gt.Need(t, "git"), append([]string{"-C", dir, "-c", "user.name=Test", "-c", "user.email=test@site.test"}, args...)...)
		cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
		if result := gt.Run(t, cmd); result.Status != 0 {
			t.Fatal(result.Err)
		}
	}
	git("init", "-b", "main")
	for n := range 8 {
		write(t, filepath.Join(dir, fmt.Sprintf("src/%d.c", n%4)), strings.Repeat(fmt.Sprintf("int v%d;\n", n), 50+n))
		git("add", ".")
		git("commit", "-m", fmt.Sprint("Change ", n))
	}
	config := write(t, filepath.Join(t.TempDir(), "cgitrc"),
		"virtual-root=/\ncss=/cgit-css/cgit.css\nlogo=/cgit-css/cgit.png\nenable-blame=1\nsnapshots=tar.gz\nrepo.url=tools\nrepo.path="+dir+"/.git\n")
	followGuide(t, application{
		guide: "forge", host: "git.example.com", folder: "/var/www/git", socket: "/run/fcgiwrap.socket",
		command: func(socket string) *exec.Cmd {
			cmd := exec.Command(fcgiwrap, "-s", "unix:"+socket)
			cmd.Env = append(os.Environ(), "CGIT_CONFIG="+config)
			return cmd
		},
		named:  []string{"Disallow: /*/blame/", "Disallow: /*/diff/", "Disallow: /*/log/", "Disallow: /*/snapshot/", "Disallow: /*/patch/"},
		closed: []string{"/tools/blame/src/1.c", "/tools/log/src/1.c"},
		open:   []string{"/", "/tools/", "/tools/tree/src/1.c", "/cgit-css/cgit.css", "/tools/atom/?h=main"},
		programs: []gt.Request{
			bot("git/2.39.5", "198.51.100.3", "/tools/info/refs?service=git-upload-pack"), bot("curl/8.5.0", "198.51.100.4", "/tools/snapshot/tools-main.tar.gz"),
		},
	})
}

// All that DokuWiki writes goes to the test's folder.
func TestTheWikiGuideOnDokuWiki(t *testing.T) {
	t.Parallel()
	const home = "/usr/share/dokuwiki"
	php, dir := gt.Need(t, "php-cgi"), t.TempDir()
	if _, err := os.Stat(home); err != nil {
		gt.Need(t, home+"/doku.php")
	}
	for _, folder := range strings.Fields("attic cache index locks log media media_attic media_meta meta pages tmp") {
		gt.Must(t, os.Mkdir(filepath.Join(dir, folder), 0o700))
	}
	for _, page := range []string{"start", "bees", "history"} {
		var changes strings.Builder
		for n := range 16 {
			at := time.Date(2024, 1, 1+n, 0, 0, 0, 0, time.UTC)
			text := fmt.Sprintf("====== %s ======\n[[start]] [[bees]] [[history]]\n\nDraft %d.\n", page, n)
			gt.Must(t, os.Chtimes(write(t, filepath.Join(dir, "pages", page+".txt"), text), at, at))
			old, err := os.Create(filepath.Join(dir, "attic", fmt.Sprintf("%s.%d.txt.gz", page, at.Unix())))
			gt.Must(t, err)
			packed := gzip.NewWriter(old)
			_, err = packed.Write([]byte(text))
			gt.Must(t, errors.Join(err, packed.Close(), old.Close()))
			fmt.Fprintf(&changes, "%d\t127.0.0.1\tE\t%s\t\tDraft\t\t1\n", at.Unix(), page)
		}
		write(t, filepath.Join(dir, "meta", page+".changes"), changes.String())
	}
	write(t, filepath.Join(dir, "local.php"), "<?php\n$conf['savedir'] = '"+dir+"';\n$conf['updatecheck'] = 0;\n$conf['dnslookups'] = 0;\n$conf['useacl'] = 0;\n")
	prelude := write(t, filepath.Join(dir, "prelude.php"), "<?php define('DOKU_CONF', '"+dir+"/');")
	followGuide(t, application{
		guide: "wiki", host: "wiki.example.com", folder: "/var/www/wiki", socket: "/run/php/php8.2-fpm.sock",
		command: func(socket string) *exec.Cmd {
			cmd := exec.Command(php, "-b", socket, "-d", "auto_prepend_file="+prelude, "-d", "session.save_path="+dir+"/tmp")
			cmd.Env = append(os.Environ(), "PHP_FCGI_MAX_REQUESTS=0")
			return cmd
		},
		named:    []string{"Disallow: /*&do=diff", "Disallow: /*&do=revisions", "Disallow: /*?do=export"},
		closed:   []string{"/doku.php?id=bees&do=revisions", "/doku.php?do=export_raw&id=bees"},
		open:     []string{"/", "/doku.php?id=bees", "/doku.php?id=history", "/feed.php"},
		programs: []gt.Request{bot("Feedly/1.0", "198.51.100.3", "/feed.php")},
	})
}
