//go:build linux || darwin

package filestore

import (
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// A limit on the size of files fails writes as a full disk does, and binds root
// too. It holds for a whole process, so the test runs in one of its own.
func TestAFullDisk(t *testing.T) {
	const child = "GATEKEEPER_TEST_FULL_DISK"
	if os.Getenv(child) == "" {
		cmd := exec.Command(os.Args[0], "-test.run=^TestAFullDisk$")
		cmd.Env = append(os.Environ(), child+"=1")
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		return
	}
	var original syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &original))
	limit := func(bytes uint64) {
		must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: bytes, Max: original.Max}))
	}
	p := newPlace(t)

	limit(5000)
	s := p.start()
	s.Ban(-5)
	s.WantSyncError("file too large")
	limit(original.Cur)
	s.MustSync()

	limit(uint64(len(p.read())))
	s.BanMany(0, 2000)
	s.WantSyncError("file too large")
	s.WantSyncError("file too large")
	s.WantBanCount(2001)
	limit(original.Cur)
	s.MustSync()

	s.Close()
	p.start().WantBanCount(2001)
	p.WantLogged("is unavailable", 2)
	p.WantLogged("set aside", 0)
}
