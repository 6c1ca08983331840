package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
)

// cgit is Debian's, under its stock robots.txt and behind a gate, with one repository.
type cgit struct {
	*gt.Caddy
	t       *testing.T
	url     string // the repository's
	commits []string
}

const helloSource = "int main(void) { return 0; }\n"

func startCgit(t *testing.T, options string) *cgit {
	program, fcgiwrap := gt.Need(t, "/usr/lib/cgit/cgit.cgi"), gt.Need(t, "fcgiwrap", "/usr/sbin/fcgiwrap")
	c := &cgit{Caddy: gt.New(t, gt.Setup{}), t: t}
	repository := c.Path("hello.git")
	c.must(c.tool("git", "init", "--bare", "--initial-branch", "main", repository))
	var history strings.Builder
	for n := range 45 {
		fmt.Fprintf(&history, "commit refs/heads/main\ncommitter Test <test@site.test> %d +0000\ndata 4\nEdit\nM 644 inline main.c\ndata %d\n%s\n",
			1_700_000_000+n, len(helloSource), helloSource)
	}
	fill := c.tool("git", "-C", repository, "fast-import", "--quiet")
	fill.Stdin = strings.NewReader(history.String() + "reset refs/tags/v1.0\nfrom refs/heads/main\n")
	c.must(fill)
	c.commits = strings.Fields(c.must(c.tool("git", "-C", repository, "rev-list", "main")))

	config := write(t, c.Path("cgitrc"), "virtual-root=/\nenable-blame=1\nsnapshots=tar.gz\nrepo.url=hello\nrepo.path="+repository+"\n")
	socket := c.Path("cgit.sock")
	server := exec.CommandContext(t.Context(), fcgiwrap, "-s", "unix:"+socket)
	gt.Must(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // which only says that it was killed
	gt.Eventually(t, "fcgiwrap to listen", func() bool {
		_, err := os.Stat(socket)
		return err == nil
	})
	c.Caddyfile = fmt.Sprintf(`http:// {
	gatekeeper {
		%s
	}
	handle /robots.txt {
		root /usr/share/cgit
		file_server
	}
	reverse_proxy unix/%s {
		transport fastcgi {
			env SCRIPT_FILENAME %s
			env CGIT_CONFIG %s
			env PATH_INFO {path}
		}
	}
}`, options, socket, program, config)
	c.Start()
	c.url = "http://" + c.Addr() + "/hello"
	return c
}

// tool runs in the test's folder, without the user's settings or proxy.
func (c *cgit) tool(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(gt.Need(c.t, name), args...)
	cmd.Dir, cmd.Env = c.Home, []string{"HOME=" + c.Home, "PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	return cmd
}

func (c *cgit) must(cmd *exec.Cmd) string {
	c.t.Helper()
	result := gt.Run(c.t, cmd)
	if result.Status != 0 {
		c.t.Fatalf("%s: status %d\n%s", cmd, result.Status, result.Err)
	}
	return result.Out
}

// curl fetches these paths of the repository in turn, and returns how many were served.
func (c *cgit) curl(from string, paths ...string) (served int) {
	args := []string{"--silent", "--header", "X-Forwarded-For: " + from, "--write-out", "%{http_code}\n"}
	for _, path := range paths {
		args = append(args, "--output", os.DevNull, c.url+path)
	}
	return strings.Count(c.must(c.tool("curl", args...)), "200\n")
}

func (c *cgit) eachCommit(format string) (paths []string) {
	for _, commit := range c.commits {
		paths = append(paths, fmt.Sprintf(format, commit))
	}
	return paths
}

func TestToolsTakeFilesFromCgit(t *testing.T) {
	t.Parallel()
	c := startCgit(t, "")
	const header = "X-Forwarded-For: " + stranger
	// More often than the strikes that earn a ban.
	for range 6 {
		for _, fetch := range [][]string{{"curl", "--fail", "--header", header, "--output"}, {"wget", "--header", header, "--output-document"}} {
			c.must(c.tool(fetch[0], append(fetch[1:], "release.tar.gz", c.url+"/snapshot/hello-1.0.tar.gz")...))
			gt.Contains(t, c.must(c.tool("tar", "-xzOf", "release.tar.gz", "hello-1.0/main.c")), helloSource)
			gt.Contains(t, c.must(c.tool(fetch[0], append(fetch[1:], "-", c.url+"/plain/main.c")...)), helloSource)
		}
	}
	c.must(c.tool("git", "-c", "http.extraHeader="+header, "clone", c.url, "clone"))
	gt.Contains(t, read(t, filepath.Join(c.Home, "clone", "main.c")), helloSource)
	gt.Contains(t, c.Gatekeeper("bans"), "No address is banned")
	// The rules were in force.
	c.Expect("disallowed", bot(gt.Polite, "198.51.100.1", "/hello/snapshot/hello-1.0.tar.gz").On(c.Addr()))
	c.Expect("disallowed", bot("curl/8.5.0", stranger, "/hello/blame/main.c").On(c.Addr()))
}

func TestAToolGetsAboutThirtyOfCgitsSnapshots(t *testing.T) {
	t.Parallel()
	c := startCgit(t, "")
	for n, format := range []string{"/snapshot/hello-%s.tar.gz", "/snapshot/hello-%s.tar.gz?token=x", "/blame/main.c?id=%s&token=x"} {
		from := gt.Address(n)
		if served := c.curl(from, c.eachCommit(format)...); served != 31 {
			t.Errorf("%s: %d of %d were served, want 31", format, served, len(c.commits))
		}
		refusal := c.Expect("disallowed", bot("curl/8.5.0", from, "/hello"+fmt.Sprintf(format, c.commits[40])).On(c.Addr()))
		gt.Contains(t, refusal.Body, "Limit: ", "Retry after: ")
	}
	gt.Contains(t, c.Gatekeeper("bans"), "No address is banned")
}

func TestNoExemptionsClosesCostlyPathsToEveryClaim(t *testing.T) {
	t.Parallel()
	c := startCgit(t, "no_exemptions path /hello/blame/* /hello/snapshot/*")
	const blame, snapshot = "/blame/main.c", "/snapshot/hello-1.0.tar.gz"
	if served := c.curl(stranger, snapshot, snapshot+"?token=x", blame+"?token=x", blame+"?feed=rss2"); served != 0 {
		t.Errorf("curl was served %d", served)
	}
	post := bot("curl/8.5.0", "198.51.100.1", "/hello"+blame)
	post.Method = "POST"
	c.Expect("disallowed", post)
	c.Expect("disallowed", bot(feedReader, "198.51.100.2", "/hello"+blame))
	c.Expect("disallowed", bot("curl/8.5.0", "198.51.100.3", "/hello"+blame).With("Authorization", "Bearer abc"))
	c.Expect("served", gt.Person("198.51.100.4", "/hello"+blame))
	c.Expect("served", gt.Person("198.51.100.4", "/hello"+snapshot))
	c.must(c.tool("git", "-c", "http.extraHeader=X-Forwarded-For: 198.51.100.5", "clone", c.url, "clone"))
}
