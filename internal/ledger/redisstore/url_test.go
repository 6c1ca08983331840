package redisstore

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestURLs(t *testing.T) {
	for url, expected := range map[string]string{
		"redis://cache.example":                       "[cache.example:6379] db=0 master= prefix=gatekeeper tls=false : :",
		"redis://me:p%40+:w@[::1]:7000/3":             "[[::1]:7000] db=3 master= prefix=gatekeeper tls=false me:p@+:w :",
		"rediss://pw@[::1]/?prefix=shop:eu":           "[[::1]:6379] db=0 master= prefix=shop:eu tls=true :pw :",
		"rediss+cluster://:pw@a.example,b.example:81": "+cluster[a.example:6379 b.example:81] db=0 master= prefix=gatekeeper tls=true :pw :",

		"redis+sentinel://a.example:1,b.example/main/2?sentinel_user=u&sentinel_password=a+b": "+sentinel[a.example:1 b.example:26379] " +
			"db=2 master=main prefix=gatekeeper tls=false : u:a+b",
	} {
		// A secret that is read from a file often ends in a newline.
		p, err := parseURL(url + "\n")
		must(t, err)
		topology := map[bool]string{true: "+cluster"}[p.IsClusterMode] + map[bool]string{true: "+sentinel"}[p.MasterName != ""]
		want(t, url, fmt.Sprintf("%s%v db=%d master=%s prefix=%s tls=%v %s:%s %s:%s",
			topology, p.Addrs, p.DB, p.MasterName, p.prefix, p.TLSConfig != nil, p.Username, p.Password, p.SentinelUsername, p.SentinelPassword), expected)
	}
}

func TestBadURLsAreExplainedWithoutBeingQuoted(t *testing.T) {
	for url, words := range map[string]string{
		"":                                          "empty",
		"hunter2@a.example":                         "scheme",
		"https://:hunter2@a.example":                "scheme",
		"redis://:hunter2@":                         "host",
		"redis://me:hunter2":                        "port",
		"redis://a.example:70000":                   "port",
		"redis://me:1/hunter2@a.example":            "%2F",
		"redis://me:1?hunter2@a.example":            "%3F",
		"redis://me:1#hunter2@a.example":            "%23",
		"redis://:hunter2%@a.example":               "%25",
		"redis://a.example,b.example":               "several hosts",
		"redis://a.example/hunter2":                 "database",
		"redis+cluster://a.example/1":               "database 0",
		"redis+sentinel://a.example":                "master",
		"redis://a.example?password=hunter2":        "unknown",
		"redis://a.example?ca=url.go":               "unknown",
		"redis://a.example?prefix=a&prefix=b":       "repeated",
		"redis://a.example?prefix={hunter2}":        "prefix must",
		"rediss://a.example?ca=hunter2":             "cannot be read",
		"rediss://a.example?ca=url.go":              "no PEM",
		"rediss://:hunter2@a.example?cert=cert.pem": "cert and key",
	} {
		_, err := New(url, time.Now, slog.Default())
		message := fmt.Sprint(err)
		if why, _, ok := strings.Cut(message, acceptedForms); !ok || !strings.Contains(why, words) || strings.Contains(message, "hunter2") {
			t.Errorf("%q: got %v, want the words %q", url, err, words)
		}
	}
}

func TestNewStartsNothing(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	_, err := New("redis+sentinel://a.example/main", time.Now, slog.Default())
	must(t, err)
}

func FuzzURL(f *testing.F) {
	f.Add("redis+sentinel://me:pw@a.example:1,[::1]/main/2?prefix=x")
	f.Fuzz(func(t *testing.T, url string) {
		if strings.Contains(url, "rediss") {
			t.Skip("it may name files to read")
		}
		if p, err := parseURL(url); err == nil && (len(p.Addrs) == 0 || strings.ContainsAny(p.prefix, "{}")) {
			t.Errorf("accepted as %+v", p)
		}
	})
}
