package text

import (
	"math/rand/v2"
	"strings"
	"testing"
)

var shownURLs = map[string]string{
	"/a?token=s3cret&page=2": "/a?token=&page=", "/a?s3cret": "/a?", "/a?x=1;key=s3cret": "/a?x=", "/a?x=1&s3cr…": "/a?x=",
	"/a?next=/b?key=s3cret": "/a?next=", "/a?czNjcmV0czNjcmV0czNjcmV0cw==": "/a?", "/a?c2VjcmV0cw==": "/a?", "/a?dXNlcjpwYXM=": "/a?",

	"/hooks/Xk3vQ9pLm2Zr7TbW": "/hooks/*", "/hooks/hunter2": "/hooks/*", "/password-reset/483920": "/password-reset/*",
	"/feed/9f86d081884c7d659a2feaa0c55ad015.xml":       "/feed/*.xml",
	"/d/550e8400-e29b-41d4-a716-446655440000/edit":     "/d/*/edit",
	"/bot110201543:AAHdqTcvCH1vGWJxfSeofSAs0K5PALD/up": "/*/up",
	"/in/eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln":    "/in/*.c2ln",
	"/cart;jsessionid=1A530637289A03B07199A44E8D5?a=1": "/cart;jsessionid=?a=",
	"/a/token=abc/b": "/a/token=/b", "/a%3Fkey%3Dabc": "/a%3Fkey=", "/(S(lit3py55t21z5v55vlm25s55))/a.aspx": "/*/a.aspx",
	"/assets/app.3f2a9c1b7e.min.js": "/assets/app.*.min.js", "/why-cats-purr-3f2a9c1b7e4d": "/why-cats-purr-*",
	"/leave/ann.lee@example.org": "/leave/*", "/orders/4111111111111111": "/orders/*",
}

func TestShownURL(t *testing.T) {
	for url, want := range shownURLs {
		if got := ShownURL(url); got != want {
			t.Errorf("%s: got %s, want %s", url, got, want)
		}
	}
}

func TestOrdinaryURLsStayReadable(t *testing.T) {
	for url := range strings.FieldsSeq(`/ /jobs/48213 /2024/05/17/top-10-css3-tricks-for-html5/ /wiki/Special:RecentChanges /hooks/github
		/dl/go1.22.3.linux-amd64.tar.gz /wp-content/uploads/IMG_20240517-1024x768.jpg /img/logo@2x.png /api/v2/getUserById /.git/config
		/docs/XMLHttpRequest /wiki/%E4%B8%AD%E6%96%87%E7%B6%B2 /de/geschwindigkeitsbeschraenkung /pl/szczebrzeszyn-chrzaszcz /phpMyAdmin/index.php
		/w/index.php?title=&returntoquery=&utm_source= /@ann/posts /blog/CVE-2024-3094-xz-backdoor /xmlrpc.php /docs/keys/rotating-keys`) {
		if got := ShownURL(url); got != url {
			t.Errorf("%s became %s", url, got)
		}
	}
}

func TestRandomTokensAreMasked(t *testing.T) {
	const digits, lower, upper = "0123456789", "abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	random := rand.New(rand.NewPCG(1, 2))
	for _, kind := range []struct {
		alphabet       string
		length, missed int // of 10,000
	}{
		{digits + "abcdef", 16, 0}, {digits + lower + upper, 20, 5}, {digits + lower + upper + "-_", 22, 10}, {digits + lower + upper, 12, 200},
		{digits + lower, 20, 20}, {upper + "234567", 26, 30}, {lower + upper, 20, 100}, {lower, 32, 200},
	} {
		missed := 0
		for range 10_000 {
			token := make([]byte, kind.length)
			for i := range token {
				token[i] = kind.alphabet[random.IntN(len(kind.alphabet))]
			}
			if !strings.Contains(ShownURL("/a/"+string(token)), "*") {
				missed++
			}
		}
		if missed > kind.missed {
			t.Errorf("%d of 10,000 tokens of %d from %s were shown", missed, kind.length, kind.alphabet)
		}
	}
}

func TestShownLine(t *testing.T) {
	for line, want := range map[string]string{
		`192.0.2.1 - - [17/May/2025:10:05:03 +0000] "GET /in?password=a\"b HTTP/1.1" 200 5 "https://a.example/reset/Xk3vQ9pLm2" "Moz`: `192.0.2.1 - - [17/May/2025:10:05:03 +0000] "GET /in?password= HTTP/1.1" 200 5 "https://a.example/reset/*" "Moz`,
		`{"uri":"/in?user=ann\u0026password=hunt`: `{"uri":"/in?user=`,
	} {
		if got := ShownLine(line); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func FuzzShownURL(f *testing.F) {
	for url := range shownURLs {
		f.Add(url)
	}
	f.Fuzz(func(t *testing.T, url string) {
		if shown := ShownURL(url); ShownURL(shown) != shown {
			t.Errorf("%q became %q, and then %q", url, shown, ShownURL(shown))
		}
	})
}
