package overload

import (
	"container/heap"
	"context"
	"flag"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const (
	ms     = time.Millisecond
	second = time.Second
)

var seed = flag.Uint64("seed", 0, "varies the visitors of the simulated sites")

func init() { salt = 0x9e3779b97f4a7c15 }

// server models a site. It goes on working on a request whose client has hung up.
type server interface {
	// serve returns a channel that is closed when the work is done.
	serve(cost time.Duration) <-chan struct{}
}

// pool has workers that take requests in the order of their arrival.
type pool struct {
	mu   sync.Mutex
	free []time.Time // when each worker is
}

func newPool(workers int) server { return &pool{free: make([]time.Time, workers)} }

func (p *pool) serve(cost time.Duration) <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	end := time.Now().Add(max(0, time.Until(p.free[0])) + cost)
	i, _ := slices.BinarySearchFunc(p.free[1:], end, time.Time.Compare)
	copy(p.free, p.free[1:i+1])
	p.free[i] = end
	done := make(chan struct{})
	time.AfterFunc(time.Until(end), func() { close(done) })
	return done
}

// shared has cores that all requests share, so that each one more slows the others.
type shared struct {
	mu       sync.Mutex
	cores    float64
	progress float64 // the work that a request would have had, had it always been there
	at       time.Time
	jobs     jobs
	timer    *time.Timer
}

type job struct {
	end  float64
	done chan struct{}
}

type jobs []job

func (j jobs) Len() int           { return len(j) }
func (j jobs) Less(a, b int) bool { return j[a].end < j[b].end }
func (j jobs) Swap(a, b int)      { j[a], j[b] = j[b], j[a] }
func (j *jobs) Push(x any)        { *j = append(*j, x.(job)) }
func (j *jobs) Pop() any {
	last := (*j)[len(*j)-1]
	*j = (*j)[:len(*j)-1]
	return last
}

func newShared(cores int) server {
	s := &shared{cores: float64(cores), at: time.Now()}
	s.timer = time.AfterFunc(0, func() { s.serve(0) })
	return s
}

func (s *shared) serve(cost time.Duration) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	speed := func() float64 { return min(1, s.cores/float64(len(s.jobs))) }
	s.progress, s.at = s.progress+float64(time.Since(s.at))*speed(), time.Now()
	done := make(chan struct{})
	heap.Push(&s.jobs, job{s.progress + float64(cost), done})
	for len(s.jobs) > 0 && s.jobs[0].end <= s.progress+1 {
		close(heap.Pop(&s.jobs).(job).done)
	}
	if len(s.jobs) > 0 {
		s.timer.Reset(time.Duration((s.jobs[0].end-s.progress)/speed()) + 1)
	}
	return done
}

// cost draws the work that a page takes at some time of the scene.
type cost func(r *rand.Rand, at time.Duration) time.Duration

func fixed(d time.Duration) cost { return func(*rand.Rand, time.Duration) time.Duration { return d } }

// about is d, give or take a third.
func about(d time.Duration) cost {
	return func(r *rand.Rand, _ time.Duration) time.Duration {
		return time.Duration(float64(d) * (2 + 2*r.Float64()) / 3)
	}
}

func exponential(d time.Duration) cost {
	return func(r *rand.Rand, _ time.Duration) time.Duration { return time.Duration(float64(d) * r.ExpFloat64()) }
}

// mixed has a share of pages of two seconds, among cached ones.
func mixed(share float64) cost {
	return func(r *rand.Rand, _ time.Duration) time.Duration {
		if r.Float64() < share {
			return 2 * second
		}
		return ms
	}
}

func turning(before cost, when time.Duration, after cost) cost {
	return func(r *rand.Rand, at time.Duration) time.Duration {
		if at < when {
			return before(r, at)
		}
		return after(r, at)
	}
}

// flow is one kind of visitor.
type flow struct {
	class       Class
	cost        cost
	rate        float64 // a second, at random times
	rise        float64 // of the rate, each second
	even        bool    // at even times instead
	connections int     // instead of a rate: each asks again as soon as it is answered
	from, until time.Duration
	addresses   int           // default: a new one each time
	timeout     time.Duration // after which it hangs up
	aside       bool          // it takes its time without the site's workers
	noPage      bool

	visits []visit
}

type visit struct {
	at, waited, took, cost time.Duration
	refused, served        bool
}

// scene is a site and its visitors, on a fake clock.
type scene struct {
	Limiter
	length       time.Duration
	began, ended []time.Duration

	site    server
	start   time.Time
	records sync.Mutex
}

func play(t *testing.T, newServer func(int) server, workers int, length time.Duration, flows ...*flow) *scene {
	t.Helper()
	s := &scene{length: length}
	synctest.Test(t, func(*testing.T) {
		s.site, s.start = newServer(workers), time.Now()
		ctx, cancel := context.WithCancel(context.Background())
		var running sync.WaitGroup
		for i, f := range flows {
			for c := range max(1, f.connections) {
				running.Go(func() { s.send(ctx, &running, f, byte(i), uint64(c)) })
			}
		}
		for time.Since(s.start) < length {
			time.Sleep(second)
			s.Tick(time.Now())
			if on := !s.Since().IsZero(); on && len(s.began) == len(s.ended) {
				s.began = append(s.began, time.Since(s.start))
			} else if !on && len(s.began) > len(s.ended) {
				s.ended = append(s.ended, time.Since(s.start))
			}
		}
		cancel()
		running.Wait()
	})
	if s.inFlight != 0 {
		t.Errorf("%d requests are still counted after all have ended", s.inFlight)
	}
	return s
}

func (s *scene) send(ctx context.Context, running *sync.WaitGroup, f *flow, network byte, connection uint64) {
	r := rand.New(rand.NewPCG(*seed<<8|uint64(network), connection))
	time.Sleep(f.from)
	for {
		at, n := time.Since(s.start), r.IntN(1<<24)
		if ctx.Err() != nil || f.until > 0 && at >= f.until {
			return
		}
		if f.addresses > 0 {
			n %= f.addresses
		}
		client, work := address(int(network)<<24|n), f.cost(r, at)
		if f.connections > 0 {
			s.ask(ctx, f, client, work)
			time.Sleep(10 * ms)
			continue
		}
		running.Go(func() { s.ask(ctx, f, client, work) })
		gap := float64(second) / (f.rate + f.rise*(at-f.from).Seconds())
		if !f.even {
			gap *= r.ExpFloat64()
		}
		time.Sleep(time.Duration(gap))
	}
}

func address(n int) netip.Prefix {
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{byte(n >> 24), byte(n >> 16), byte(n >> 8), byte(n)}), 32)
}

func (s *scene) ask(whole context.Context, f *flow, client netip.Prefix, work time.Duration) {
	ctx, start := whole, time.Now()
	if f.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, f.timeout)
		defer cancel()
	}
	ticket, ok := s.Enter(ctx, f.class, client, start)
	v := visit{at: start.Sub(s.start), waited: time.Since(start), cost: work, refused: !ok && whole.Err() == nil}
	if ok {
		site := s.site
		if f.aside {
			site = newPool(1)
		}
		select {
		case <-site.serve(work):
			v.served = true
		case <-ctx.Done():
		}
		ticket.Done(time.Now(), v.served && !f.noPage)
	}
	v.took = time.Since(start)
	s.records.Lock()
	defer s.records.Unlock()
	f.visits = append(f.visits, v)
}

// ninth is the time within which nine in ten of the pages asked for since then came, or were given up.
func (f *flow) ninth(since time.Duration) time.Duration {
	var took []time.Duration
	for _, v := range f.visits {
		if v.at >= since {
			took = append(took, v.took)
		}
	}
	slices.Sort(took)
	return took[len(took)*9/10]
}

func (f *flow) refused(since time.Duration) (n int) {
	for _, v := range f.visits {
		if v.at >= since && v.refused {
			n++
		}
	}
	return n
}

// work is the share of the workers' time since then that went into pages that were delivered.
func (s *scene) work(workers int, since time.Duration, flows ...*flow) float64 {
	var sum float64
	for _, f := range flows {
		for _, v := range f.visits {
			if end := v.at + v.took; v.served && end > since {
				sum += float64(v.cost) * min(1, float64(end-since)/float64(v.took-v.waited))
			}
		}
	}
	return sum / float64(s.length-since) / float64(workers)
}
