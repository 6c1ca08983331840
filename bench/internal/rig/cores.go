package rig

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// Pin gives the servers that start from now on one core, and this program the
// others. With a single core it does nothing.
func (r *Rig) Pin() (undo func(), err error) {
	var all unix.CPUSet
	if err := unix.SchedGetaffinity(0, &all); err != nil || all.Count() < 2 {
		return func() {}, err
	}
	core := 0
	for !all.IsSet(core) {
		core++
	}
	r.serverCores, r.ownCores = new(unix.CPUSet), all
	r.serverCores.Set(core)
	r.ownCores.Clear(core)
	moveThreads(&r.ownCores)
	return func() {
		r.serverCores = nil
		moveThreads(&all)
	}, nil
}

// moveThreads ignores errors, since a thread may end at any time.
func moveThreads(cores *unix.CPUSet) {
	threads, _ := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		if id, err := strconv.Atoi(thread.Name()); err == nil {
			_ = unix.SchedSetaffinity(id, cores)
		}
	}
}
