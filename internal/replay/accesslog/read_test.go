package accesslog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"go.uber.org/goleak"
	"golang.org/x/text/encoding/unicode"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

const exampleLog = "../../../examples/replay/access.log"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func load(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func write(t testing.TB, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func collect(stdin io.Reader, paths ...string) (entries []Entry, stats Stats, err error) {
	stats, err = Read(context.Background(), paths, Options{Stdin: stdin}, func(e *Entry) {
		entries = append(entries, *e)
	})
	return entries, stats, err
}

func fromBytes(log []byte) ([]Entry, Stats, error) { return collect(bytes.NewReader(log), "-") }

func gzipped(content []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(content)
	w.Close()
	return out.Bytes()
}

func zstded(content []byte) []byte {
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	return w.EncodeAll(content, nil)
}

func TestEveryEncoderOptionOfCaddyGivesTheSameRequests(t *testing.T) {
	const name = `Quote"Bot/1.0 (é\)`
	want := []Entry{{
		Request: visit.Request{
			Host: "blog.example", Method: "GET", Target: "/a?b=1&c", UserAgent: name,
			Header: http.Header{"Accept": {"a", "b"}, "Authorization": {redacted}, "User-Agent": {name}, "X-Forwarded-For": {"203.0.113.9"}},
			Peer:   netip.MustParseAddr("203.0.113.9"), Proxied: true,
		},
		Response: visit.Response{Status: 200, Bytes: 5, ContentType: "text/html"},
	}, {
		Request: visit.Request{
			Host: "blog.example", Method: "GET", Target: "/broken", Header: http.Header{"Accept": {"*/*"}},
			Peer: netip.MustParseAddr("127.0.0.1"),
		},
		Response: visit.Response{Status: 500, ContentType: "text/html"},
	}}
	reference, _, err := collect(nil, "testdata/caddy/rfc3339_nano.log")
	if err != nil {
		t.Fatal(err)
	}
	want[0].Time, want[1].Time = reference[0].Time, reference[1].Time
	withinASecond := cmp.Comparer(func(a, b time.Time) bool { return a.Sub(b).Abs() < time.Second })
	paths, _ := filepath.Glob("testdata/caddy/*.log")
	for _, path := range paths {
		got, stats, err := collect(nil, path)
		if diff := cmp.Diff(want, got, compareAddrs, withinASecond); diff != "" || err != nil || stats.Skipped > 0 {
			t.Errorf("%s: %+v, %v\n%s", path, stats, err, diff)
		}
	}
}

func TestHowALogIsStoredChangesNothing(t *testing.T) {
	plain := bytes.ReplaceAll(load(t, exampleLog), []byte("\r"), nil)
	want, wantStats, err := fromBytes(plain)
	if err != nil || wantStats.Skipped > 0 || len(want) != bytes.Count(plain, []byte("\n")) {
		t.Fatal(wantStats, err)
	}
	endings := func(end string) []byte { return bytes.ReplaceAll(plain, []byte("\n"), []byte(end)) }
	utf16 := func(order unicode.Endianness) []byte {
		encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().Bytes(endings("\r\n"))
		return encoded
	}
	for name, log := range map[string][]byte{
		"CRLF":             endings("\r\n"),
		"CR":               endings("\r"),
		"blank lines":      endings("\n\n \n"),
		"BOM":              append([]byte("\ufeff"), plain...),
		"no final newline": plain[:len(plain)-1],
		"UTF-16LE":         utf16(unicode.LittleEndian),
		"UTF-16BE in gzip": gzipped(utf16(unicode.BigEndian)),
		"gzip members":     append(gzipped(plain[:1000]), gzipped(plain[1000:])...),
		"zstd frames":      append(zstded(plain[:1000]), zstded(plain[1000:])...),
	} {
		got, stats, err := collect(iotest.HalfReader(bytes.NewReader(log)), "-")
		if diff := cmp.Diff(want, got, compareAddrs) + cmp.Diff(wantStats, stats); diff != "" || err != nil {
			t.Errorf("%s: %v\n%.1000s", name, err, diff)
		}
	}
}

func TestBadLinesAreCountedAndTheFirstShown(t *testing.T) {
	long := strings.Replace(combinedLine, "Bot", strings.Repeat("x", maxLine/2), 1)
	log := combinedLine + "\n\n" + strings.Repeat("y", 3*maxLine) + "\n" + long + "\n" + strings.Repeat("\x1b[2J\n", 9) + caddyLine
	got, stats, err := fromBytes([]byte(log))
	if len(got) != 3 || stats.Entries != 3 || stats.Skipped != 10 || len(stats.Examples) != maxExamples || err != nil {
		t.Fatalf("%d entries, %+v, %v", len(got), stats, err)
	}
	want := []string{
		"standard input:3: " + errTooLong.Error() + ": " + text.Clip(strings.Repeat("y", 999), maxExampleText),
		"standard input:5: " + errUnknownFormat.Error() + `: \x1b[2J`,
	}
	if diff := cmp.Diff(want, stats.Examples[:2]); diff != "" {
		t.Error(diff)
	}
}

func TestACutOffArchiveKeepsWhatWasRead(t *testing.T) {
	plain := load(t, exampleLog)
	for name, whole := range map[string][]byte{"gzip": gzipped(plain), "zstd": zstded(plain)} {
		got, stats, err := fromBytes(whole[:len(whole)-100])
		if len(got) < 100 || err != nil || !strings.Contains(fmt.Sprint(stats.Warnings), "cut off") {
			t.Errorf("%s: %+v, %v", name, stats, err)
		}
	}
}

func TestRefusedLogsNameTheCause(t *testing.T) {
	common, _, _ := strings.Cut(combinedLine, ` "-"`)
	for _, c := range []struct {
		log  string
		is   error
		says string
	}{
		{common + "\nrubbish\n", errNoUserAgents, `"common"`},
		{string(load(t, "testdata/no-headers.log")), errNoUserAgents, "filter"},
		{strings.Repeat(strings.Replace(caddyLine, "User-Agent", "Other", 1)+"\n", 30), errNoUserAgents, "filter"},
		{"", errNoRequests, "empty"},
		{"\nUser-agent: *\n", errNoRequests, "line 2"},
		{`{"level":"info","ts":1772453103.5,"msg":"serving"}`, errNoRequests, "`log` directive"},
		{`{"level":30,"time":1772453103500,"req":{"method":"GET","url":"/"}}`, errNoRequests, "--log-format"},
		{`{"t":1772453103,"r":"GET / HTTP/1.1"}`, errNoRequests, "no key for the URL"},
		{`{"ClientHost":"192.0.2.7","RequestMethod":"GET","RequestPath":"/","DownstreamStatus":200,"level":"info","time":1772453103}`, errNoUserAgents, "Traefik"},
		{"blog.example:80 " + common, errNoUserAgents, `"common"`},
		{"- " + combinedLine + strings.Repeat("\n203.0.113.7 "+combinedLine, 2), errNoRequests, "line 2: it begins with two addresses"},
		{"[\n" + caddyLine + ",\n" + caddyLine + ",\n", errNoRequests, "JSON array"},
		{albLine, errNoRequests, "(ALB) log; give --log-format"},
		{envoyLine, errNoRequests, "Envoy's log; give --log-format"},
		{strings.Replace(envoyLine, "200 -", `200 - via_upstream - "-"`, 1), errNoRequests, "Istio"},
		{fmt.Sprintf(`{"log":%q,"stream":"stdout"}`, envoyLine), errNoRequests, "Envoy's log"},
		{`Mar  2 12:05:03 box haproxy[7]: ` + haproxyLine, errNoRequests, "HAProxy"},
		{"#Software: Microsoft Internet Information Services 10.0\n", errNoRequests, "IIS"},
		{"2026-03-02\t12:05:03\tFRA56-P1\t512\t192.0.2.7\tGET\td1.cloudfront.example\t/a\t200\t-\tBot/1.0", errNoRequests, "CloudFront"},
		{`2026/03/02 12:05:03 [error] 29#29: *1 open() "/srv/a" failed (2: No such file or directory), client: 192.0.2.7`, errNoRequests, "nginx's error log"},
		{`[Mon Mar 02 12:05:03.123456 2026] [core:error] [pid 7] [client 192.0.2.7:5000] AH00126: Invalid URI`, errNoRequests, "Apache's error log"},
		{"\x1f\x8b\x08", errNoRequests, "cut off"},
		{"\xfd7zXZ\x00", nil, "xzcat"},
	} {
		_, _, err := collect(nil, write(t, "the.log", []byte(c.log)))
		if message := fmt.Sprint(err); c.is != nil && !errors.Is(err, c.is) || !strings.Contains(message, c.says) || !strings.Contains(message, "the.log") {
			t.Errorf("%.40q: got %v", c.log, err)
		}
	}
}

func TestAWrongFileIsRefusedBeforeAnyEntry(t *testing.T) {
	for _, wrong := range []string{"testdata/no-headers.log", "testdata", "testdata/absent.log"} {
		if got, _, err := collect(nil, exampleLog, wrong); len(got) > 0 || !strings.Contains(fmt.Sprint(err), wrong) {
			t.Errorf("%s: %d entries, %v", wrong, len(got), err)
		}
	}
}

func TestAnEmptyOrRepeatedFileOnlyWarns(t *testing.T) {
	path := write(t, "a.log", []byte(combinedLine))
	_, stats, err := collect(nil, path, write(t, "b.log.gz", gzipped(nil)), filepath.Dir(path)+"/./a.log")
	if stats.Entries != 1 || len(stats.Warnings) != 2 || err != nil {
		t.Errorf("%+v, %v", stats, err)
	}
}

func TestAFailedReadIsNoCutOffArchive(t *testing.T) {
	broken := errors.New("broken disk")
	archive := gzipped(load(t, exampleLog))
	if _, _, err := collect(io.MultiReader(bytes.NewReader(archive[:5000]), iotest.ErrReader(broken)), "-"); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}

func TestProgressTellsHowFarTheLogHasBeenRead(t *testing.T) {
	var told []string
	opts := Options{Stdin: bytes.NewReader(logAt(steps(1, 1, 2*entriesPerProgress+1)...))}
	opts.Progress = func(requests int, reached time.Time) {
		told = append(told, fmt.Sprint(requests, reached.Sub(began).Seconds()))
	}
	if _, err := Read(t.Context(), []string{"-"}, opts, func(*Entry) {}); !slices.Equal(told, []string{"10000 10000", "20000 20000"}) || err != nil {
		t.Errorf("got %q, %v", told, err)
	}
}

func TestCancelling(t *testing.T) {
	t.Run("a long log", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		seen, path := 0, write(t, "a.log", bytes.Repeat(load(t, exampleLog), 20))
		_, err := Read(ctx, []string{path}, Options{}, func(*Entry) { seen++; cancel() })
		if !errors.Is(err, context.Canceled) || seen != 1 {
			t.Errorf("%d entries, %v", seen, err)
		}
	})
	t.Run("a silent pipe", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		stdin, writer := io.Pipe()
		defer writer.Close()
		go func() {
			_, _ = io.WriteString(writer, combinedLine)
			cancel()
		}()
		if _, err := Read(ctx, []string{"-"}, Options{Stdin: stdin}, func(*Entry) {}); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}

func TestRealLog(t *testing.T) {
	got, stats, err := collect(nil, realLog(t))
	if stats.Entries != 9999 || stats.Skipped != 1 || err != nil || !slices.IsSortedFunc(got, byTime) {
		t.Errorf("%+v, %v", stats, err)
	}
}

// Each line is read, or counted as skipped, and no message carries a control code.
func FuzzRead(f *testing.F) {
	f.Add(combinedLine + "\r\n" + caddyLine + "\r\x1b[2J\n\n" + consoleLine)
	f.Fuzz(func(t *testing.T, log string) {
		log = combinedLine + "\n" + log
		var p parser
		var entries, skipped int
		for line := range strings.FieldsFuncSeq(log, func(r rune) bool { return r == '\r' || r == '\n' }) {
			if _, cause := p.parse(line); cause == nil {
				entries++
			} else if !errors.Is(cause, errBlank) && !errors.Is(cause, errNotAccess) {
				skipped++
			}
		}
		got, stats, err := fromBytes(gzipped([]byte(log)))
		if errors.Is(err, errNoRequests) && (skipped > entries || strings.Contains(err.Error(), errTwoAddresses.Error())) {
			return
		}
		if len(got) != entries || stats.Entries != entries || stats.Skipped != skipped || err != nil {
			t.Errorf("got %d entries, %+v, %v; want %d, and %d skipped", len(got), stats, err, entries, skipped)
		}
		if message := fmt.Sprint(stats); message != text.Printable(message) {
			t.Errorf("%q is not printable", message)
		}
	})
}
