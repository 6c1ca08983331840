package rig

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/traffic"
)

// Where Debian puts them.
const (
	cgitProgram = "/usr/lib/cgit/cgit.cgi"
	fcgiwrap    = "/usr/sbin/fcgiwrap"
)

// CgitWorkers is how many requests cgit works on at once.
const CgitWorkers = 2

const commits, linesOfCode = 400, 1000

// Cgit is cgit behind fcgiwrap, with one repository and no cache.
type Cgit struct {
	addr, config string
	workers      []*exec.Cmd
}

// CgitPage is the blame of one file, at one of the last commits. All cost about the same.
func CgitPage(i int) string { return fmt.Sprintf("/bees/blame/hive.c?id=main~%d&n=%d", i%20, i) }

// StartCgit starts it. Without the two programs, the error matches fs.ErrNotExist.
func (r *Rig) StartCgit() (*Cgit, error) {
	if _, err := os.Stat(cgitProgram); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(r.Dir, "cgit")
	if err != nil {
		return nil, err
	}
	c, repository := &Cgit{config: filepath.Join(dir, "cgitrc")}, filepath.Join(dir, "bees.git")
	config := "virtual-root=/\nenable-blame=1\nrepo.url=bees\nrepo.path=" + repository + "\n"
	if err := errors.Join(makeRepository(repository), os.WriteFile(c.config, []byte(config), 0o600)); err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	c.addr = listener.Addr().String()
	// Workers that fcgiwrap forked itself would outlive it. A FastCGI program takes its socket as standard input.
	for range CgitWorkers {
		worker := Command(fcgiwrap, "-p", cgitProgram)
		worker.Stdin = socket
		if err := worker.Start(); err != nil {
			c.Stop()
			return nil, err
		}
		c.workers = append(c.workers, worker)
	}
	return c, nil
}

// Stop kills the workers, and with them the backlog.
func (c *Cgit) Stop() {
	for _, worker := range c.workers {
		_ = worker.Process.Kill() // it may have ended already
		_ = worker.Wait()         // says that it was killed
	}
}

func (c *Cgit) handlers(root string) string {
	return fmt.Sprintf(`@files path /robots.txt %s
handle @files {
	root %s
	file_server
}
handle {
	reverse_proxy %s {
		transport fastcgi {
			env SCRIPT_FILENAME %s
			env CGIT_CONFIG %s
			env PATH_INFO {path}
		}
	}
}`, traffic.Style, root, c.addr, cgitProgram, c.config)
}

// makeRepository writes a history in which each commit changes a few lines of one file.
func makeRepository(path string) error {
	if _, err := Output(Command("git", "init", "--bare", "--initial-branch", "main", path)); err != nil {
		return err
	}
	random, lines := rand.New(rand.NewPCG(3, 3)), make([]string, linesOfCode)
	for i := range lines {
		lines[i] = fmt.Sprintf("int cell%d;\n", i)
	}
	var history strings.Builder
	for commit := range commits {
		for range 3 {
			i := random.IntN(len(lines))
			lines[i] = fmt.Sprintf("int cell%d = %d;\n", i, commit)
		}
		file := strings.Join(lines, "")
		fmt.Fprintf(&history, "commit refs/heads/main\ncommitter bench <bench@example.test> %d +0000\ndata 4\nFill\nM 644 inline hive.c\ndata %d\n%s\n",
			1_700_000_000+commit*3600, len(file), file)
	}
	cmd := Command("git", "-C", path, "fast-import", "--quiet")
	cmd.Stdin = strings.NewReader(history.String())
	_, err := Output(cmd)
	return err
}
