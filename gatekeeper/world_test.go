package gatekeeper_test

import "testing"

const (
	chrome    = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"
	googlebot = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)"
	polite    = "HeronBot/1.0 (+https://heron.example/bot)"

	google   = "66.249.66.1" // has Googlebot's DNS
	stranger = "203.0.113.7"

	robots = "User-agent: *\nDisallow: /private/\nDisallow: /trap/\n\nUser-agent: Googlebot\nDisallow: /trap/\n"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
