package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
)

func example(t *testing.T, name string, replace ...string) *gt.Caddy {
	caddyfile := strings.NewReplacer(replace...).Replace(read(t, "../examples/"+name+"/Caddyfile"))
	return gt.Start(t, gt.Setup{Dir: "..", Caddyfile: caddyfile})
}

var snippet = regexp.MustCompile("(?s)```caddyfile\r?\n(.*?)```")

func TestEveryExampleAndSnippetLoads(t *testing.T) {
	t.Parallel()
	configs := map[string][]string{}
	for _, pattern := range []string{"../examples/*/Caddyfile", "../*.md", "../docs/*.md", "../docs/guides/*.md"} {
		files, _ := filepath.Glob(pattern)
		if len(files) == 0 {
			t.Errorf("nothing matches %s", pattern)
		}
		for _, file := range files {
			if filepath.Base(file) == "Caddyfile" {
				configs[file] = []string{read(t, file)}
			}
			for _, match := range snippet.FindAllStringSubmatch(read(t, file), -1) {
				configs[file] = append(configs[file], match[1])
			}
		}
	}
	for file, caddyfiles := range configs {
		t.Run(strings.TrimPrefix(file, "../"), func(t *testing.T) {
			for _, caddyfile := range caddyfiles {
				c := gt.New(t, gt.Setup{
					Caddyfile: strings.ReplaceAll(caddyfile, "/var/log/caddy", "$HOME"),
					Env:       []string{"REDIS_URL=redis://127.0.0.1:1", "REPORT_WEBHOOK=http://127.0.0.1:1"},
				})
				write(t, c.Path("robots.txt"), closed)
				if result := c.Run("validate", "--config", c.ConfigFile()); result.Status != 0 {
					t.Errorf("%s\n%s", caddyfile, result.Err)
				}
			}
		})
	}
}

var (
	link       = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlugs = regexp.MustCompile(`[^a-z0-9_ -]`)
)

func anchors(page string) (all []string) {
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		all = append(all, strings.ReplaceAll(notInSlugs.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return all
}

func TestTheDocsLinksLeadSomewhere(t *testing.T) {
	top, _ := filepath.Glob("../*.md")
	pages, _ := filepath.Glob("../docs/*.md")
	guides, _ := filepath.Glob("../docs/guides/*.md")
	for _, file := range slices.Concat(top, pages, guides) {
		for _, match := range link.FindAllStringSubmatch(read(t, file), -1) {
			target := filepath.Join(filepath.Dir(file), cmp.Or(match[1], filepath.Base(file)))
			if _, err := os.Stat(target); err != nil || match[2] != "" && !slices.Contains(anchors(read(t, target)), match[2]) {
				t.Errorf("%s: the link %s leads nowhere", file, match[0])
			}
		}
	}
}

func TestWgetOnTheBlog(t *testing.T) {
	t.Parallel()
	wget, c := gt.Need(t, "wget"), example(t, "blog")
	refusal := regexp.MustCompile(`http://[^/]+(/\S+):\n.* ERROR 403`)
	crawl := func(options ...string) (refused []string) {
		cmd := exec.Command(wget, append(options, "--no-proxy", "-r", "-nv", "-nH", "http://"+c.Addr()+"/")...)
		cmd.Dir, cmd.Env = t.TempDir(), []string{"LC_ALL=C"}
		for _, match := range refusal.FindAllStringSubmatch(gt.Run(t, cmd).Err, -1) {
			refused = append(refused, match[1])
		}
		gt.Contains(t, read(t, cmd.Dir+"/posts/tomatoes.html"), "balcony")
		slices.Sort(refused)
		return refused
	}
	if refused := crawl(); len(refused) != 0 {
		t.Errorf("a polite crawl was refused %v", refused)
	}
	if refused, want := crawl("-e", "robots=off"), []string{"/drafts/bees.html", "/drafts/compost.html"}; !slices.Equal(refused, want) {
		t.Errorf("with robots=off, %v were refused; want %v", refused, want)
	}
}

func TestTheJobBoard(t *testing.T) {
	t.Parallel()
	c := example(t, "job-board")
	c.DNS.Host("a.heron.example", stranger)
	gt.Contains(t, c.Expect("served", gt.Person("198.51.100.1", "/").On("localhost")).Body, `href="/jobs/12"`)
	c.Expect("served", bot("PartnerBot/1.0", "192.0.2.10", "/jobs/1").On("localhost"))
	c.Expect("spoofed", bot("PartnerBot/1.0", "203.0.113.9", "/jobs/1").On("localhost"))
	c.Expect("served", bot(gt.Polite, stranger, "/companies/1").On("localhost"))
	gt.Contains(t, c.Expect("disallowed", bot(gt.Polite, stranger, "/jobs/1").On("localhost")).Body, "/jobs.xml")
	c.Expect("served", bot("python-requests/2.32.3", stranger, "/jobs.xml").On("localhost"))
	c.Expect("trapped", bot(gt.Polite, stranger, "/trap/all-jobs").On("localhost"))
	c.Expect("banned", bot(gt.Polite, stranger, "/").On("localhost"))
	gt.Contains(t, c.Expect("served", gt.Person("", "/dashboard").On("localhost")).Body, "HeronBot")
	c.Expect("404", gt.Person("198.51.100.1", "/dashboard").On("localhost"))
}

func TestGitCloneWorksDuringASwarm(t *testing.T) {
	t.Parallel()
	git, root := gt.Need(t, "git"), t.TempDir()
	run := func(args ...string) {
		cmd := exec.Command(git, append([]string{"-c", "user.name=test", "-c", "user.email=test@site.test"}, args...)...)
		cmd.Dir, cmd.Env = root, []string{"HOME=" + root, "GIT_CONFIG_NOSYSTEM=1"}
		if result := gt.Run(t, cmd); result.Status != 0 {
			t.Fatalf("git %v: %s", args, result.Err)
		}
	}
	write(t, root+"/o/r.git/README", "cloned")
	run("-C", "o/r.git", "init")
	run("-C", "o/r.git", "add", ".")
	run("-C", "o/r.git", "commit", "-m", "First")
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}}
	forge := origin(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/o/r.git/") {
			backend.ServeHTTP(w, r)
		}
	})
	c := example(t, "forge", "{$FORGE:localhost:3000}", forge)
	blame := gt.Person(stranger, "/o/r/blame/main/README").On("localhost")
	c.Expect("served", blame)
	repeat(c, 300, blame)
	c.Await("swarm", blame)
	c.Expect("served", gt.Person(stranger, "/o/r").On("localhost"))
	run("-c", "http.extraHeader=Host: localhost", "-c", "http.extraHeader=X-Forwarded-For: "+stranger, "clone", "http://"+c.Addr()+"/o/r.git", "copy")
	gt.Contains(t, read(t, root+"/copy/README"), "cloned")
}

func TestTheProofOfWorkSnippetHandsOverOnlySuspects(t *testing.T) {
	t.Parallel()
	tool := origin(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) })
	site := origin(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, robots) })
	snippets := snippet.FindAllStringSubmatch(read(t, "../docs/swarms.md"), -1)
	c := start(t, strings.NewReplacer("git.example.com", "http://site.test", "localhost:8923", tool, "localhost:3000", site).
		Replace(snippets[len(snippets)-1][1]))
	c.Expect("served", gt.Person(stranger, "/private/a"))
	repeat(c, 300, gt.Person(stranger, "/private/a"))
	c.Await("202", gt.Person(stranger, "/private/a"))
	c.Expect("202", gt.Person(stranger, "/.within.website/x/answer"))
	c.Expect("served", gt.Person(stranger, "/"))
	c.Expect("served", bot("curl/8.5.0", stranger, "/"))
}
