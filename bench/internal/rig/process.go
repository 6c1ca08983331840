package rig

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Megabytes are millions of bytes.
type Megabytes float64

// PID is a running process, which Linux is asked about.
type PID int

// CPU is the time that all its threads have run, to the nanosecond. /proc/PID/stat counts only in hundredths of a second.
func (p PID) CPU() (time.Duration, error) {
	// The encoding of clock_getcpuclockid(3), which has no system call of its own.
	const schedulerClock = 2
	var t unix.Timespec
	err := unix.ClockGettime(int32(^p<<3|schedulerClock), &t)
	return time.Duration(t.Nano()), err
}

// RSS is its resident memory.
func (p PID) RSS() (Megabytes, error) { return p.memory("VmRSS:") }

// PeakRSS is the most that RSS has been. The figure of wait4(2) would include the parent's at the fork.
func (p PID) PeakRSS() (Megabytes, error) { return p.memory("VmHWM:") }

func (p PID) memory(field string) (Megabytes, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), field)
	var kibibytes Megabytes
	if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
		return 0, fmt.Errorf("process %d has no %s %w", p, field, err)
	}
	return kibibytes * 1024 / 1e6, nil
}

// Sockets counts its open sockets.
func (p PID) Sockets() (n int, err error) {
	dir := fmt.Sprintf("/proc/%d/fd/", p)
	files, err := os.ReadDir(dir)
	for _, file := range files {
		// One that cannot be read has just been closed.
		if target, _ := os.Readlink(dir + file.Name()); strings.HasPrefix(target, "socket:") {
			n++
		}
	}
	return n, err
}

// Command is exec.Command for a child that cannot outlive this program.
func Command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

// Output runs a command, and puts its complaints in the error if it fails.
func Output(cmd *exec.Cmd) ([]byte, error) {
	var complaints strings.Builder
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s%.2000s", cmd, err, &complaints, out)
	}
	return out, nil
}
