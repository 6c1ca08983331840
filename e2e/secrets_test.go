package e2e

import (
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	gt "github.com/caddygatekeeper/caddy-gatekeeper/internal/testing/gatetest"
)

func TestSecretsInURLsAreNeitherKeptNorShown(t *testing.T) {
	t.Parallel()
	const token = "Xk3vQ9pLm2Zr7TbW"
	bodies := make(chan string, 1)
	hook := origin(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		bodies <- string(body)
	})
	c := start(t, strings.Replace(caddyfile("report {\nevery 7d\nto $HOME/reports\nwebhook http://"+hook+"\n}", ""),
		"respond page", "handle /gk {\ngatekeeper_dashboard {\nno_auth\n}\n}\nrespond page", 1))
	c.Expect("served", gt.Request{Method: http.MethodPost, Target: "/hooks/" + token, Agent: "Stripe/1.0", From: "203.0.113.1"})
	c.Expect("served", bot("Feedly/1.0", "203.0.113.2", "/feed/"+token+".xml"))
	c.Expect("served", bot("Slackbot-LinkExpanding 1.0", "203.0.113.3", "/reset/"+token))
	for _, target := range []string{"/private/cart;jsessionid=" + token, "/private/a?" + token + "=", "/private/top-10-tips/" + token} {
		c.Expect("disallowed", bot(gt.Polite, stranger, target))
	}
	c.Gatekeeper("report", "--send")
	shown := map[string]string{
		"webhook": <-bodies, "why": c.Gatekeeper("why", stranger), "dashboard": c.Expect("served", gt.Person("203.0.113.4", "/gk")).Body,
		"note": c.Gatekeeper("complain", stranger, "--rdap", "http://"+origin(t, http.NotFound)),
	}
	files, _ := filepath.Glob(c.Path("reports/*"))
	c.Stop()
	for _, file := range append(files, c.StoreFile(), c.Path("log")) {
		shown[filepath.Base(file)] = read(t, file)
	}
	log := write(t, c.Path("access.log"), stranger+` - - [01/Jan/2025:10:00:00 +0000] "GET / HTTP/1.1" 200 5 "-" "Heron/1"`+"\n"+
		stranger+` - - [01/Jan/2025:10:00:01 +0000] "GET /in?password=`+token)
	shown["replay"] = c.Gatekeeper("replay", "--robots", write(t, c.Path("robots.txt"), robots), log)
	for where, text := range shown {
		if strings.Contains(text, token) {
			t.Errorf("the secret is in %s", where)
		}
	}
	gt.Contains(t, shown["webhook"], "/hooks/*", "/feed/*.xml", "/reset/*")
	gt.Contains(t, shown["note"]+shown["log"], "/private/cart;jsessionid=", "/private/top-10-tips/*")
	gt.Contains(t, shown["replay"], "/in?password=")
}
