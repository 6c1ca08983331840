package cli

type subcommand struct {
	use, short, long string
	args             int    // how many it takes
	flags            string // the names of those that it takes
	alsoFormat       string // beside text and json
	run              func(*call) error
}

const anyNumber = -1

// The flags that several subcommands share.
const (
	serverFlags = "format site address config adapter"
	dryRunFlags = "format robots config adapter"
	replayFlags = dryRunFlags + " verify site log-format"
)

var subcommands = []subcommand{{
	use:   "check --robots FILE_OR_URL --agent UA [--ip IP] URL",
	short: "Explains one decision, step by step",
	long: "It judges a first request, so bans and counts play no part. With --ip it checks the\n" +
		"claimed name over the network. To judge a browser's looks, give all its headers with -H,\n" +
		"Accept among them, and an https URL. Exits with 0 if served or flagged, 1 if refused, and 2 on an error.",
	args: 1, flags: dryRunFlags + " agent ip method header", run: check,
}, {
	use:   "lint FILE_OR_URL",
	short: "Lists the mistakes in a robots.txt, with their lines",
	long:  "Exits with 0 if it is clean, 1 if there are findings, and 2 on an error.",
	args:  1, flags: "format", run: lint,
}, {
	use:   "bots [--purpose P]",
	short: "Lists the bots of the built-in catalogue",
	long:  "Each has its purpose, the robots.txt groups that it follows, and its ways to prove its name.",
	flags: "format purpose", run: listBots,
}, {
	use:   "replay (--robots FILE | --config FILE) [--verify] [--log-format FORMAT] LOG...",
	short: "Shows what the gate would have done with access logs",
	long: "It reads Caddy's logs, the combined format of Apache and nginx, nginx's main format, Nginx Proxy\n" +
		"Manager's, and the JSON of nginx, Traefik and Cloudflare; any other needs --log-format. They may be\n" +
		"plain, gzip or zstd, in Docker's json-file, and in any order. With - or no LOG it reads standard input.\n" +
		"With --site it takes that site's lines, and those that name no host.",
	args: anyNumber, flags: replayFlags, alsoFormat: htmlFormat, run: replayLogs,
}, {
	use:   "proxy --from ADDRESS --to UPSTREAM [--observe] [--behind CIDR...]",
	short: "Guards one site with no config file",
	long:  "A flag that is not given is read from the environment: --to from GATEKEEPER_TO, and so on.",
	args:  anyNumber, flags: "from to observe behind options", run: proxy,
}, {
	use:   "doctor",
	short: "Says what in the running server's set-up keeps the gate from working",
	long: "It judges by what the server has seen, and tries the store and the resolver.\n" +
		"It exits with 0 if all is sound, 1 if it has findings, and 2 on an error.",
	flags: serverFlags, run: doctor,
}, {
	use:   "report [--site HOST] [--since TIME_OR_DURATION] [--rows N] [--send]",
	short: "Prints the running server's traffic report",
	long:  "It covers today and the seven days before, unless --since says otherwise.",
	flags: serverFlags + " since rows send", alsoFormat: htmlFormat, run: liveReport,
}, {
	use:   "suggest [--site HOST] [--robots FILE | --config FILE] [LOG...]",
	short: "Prints the robots.txt lines that would close the URLs where bots cost most",
	long: "It goes by the running server's last week, or by access logs as replay reads them (- is standard input).\n" +
		"It changes nothing. All that it prints can be pasted at the end of robots.txt.",
	args: anyNumber, flags: replayFlags + " address", run: suggest,
}, {
	use:   "why ID_OR_IP_OR_NAME",
	short: "Explains why a client was refused or flagged, and how to let it in or keep it out",
	long:  "It takes the reference from a refusal, an address or range, or a client's name as a report shows it.",
	args:  1, flags: serverFlags, run: why,
}, {
	use:   "ban (IP_OR_CIDR... | --import FILE) [--for DURATION] [--reason TEXT]",
	short: "Bans addresses or ranges on the running server",
	long: "A ban by hand binds every client and method, and no continue page lifts it.\n" +
		"An IPv6 address stands for its /64. The ban is stored before the command returns.",
	args: anyNumber, flags: serverFlags + " for reason import", run: bans.add,
}, {
	use:   "bans",
	short: "Lists the running server's bans",
	long:  "--format plain gives one address or range a line, for a firewall, and leaves out what is allowed or only observed.",
	flags: serverFlags, alsoFormat: plainFormat, run: bans.print,
}, {
	use:   "unban IP_OR_CIDR",
	short: "Lifts the bans of an address, or within a range",
	long:  "The address starts afresh: it has no strikes, and its next ban is not doubled.\nWith --site it lifts only that site's own bans.",
	args:  1, flags: serverFlags, run: bans.end,
}, {
	use:   "allow (IP_OR_CIDR_OR_REFERENCE... | --import FILE) [--for DURATION] [--reason TEXT]",
	short: "Lets addresses or ranges in at once, as an allow line would",
	long: "It beats every ban and every deny line. A refusal's reference stands for the address that was refused,\n" +
		"and an IPv6 address for its /64. The allowance is stored before the command returns.",
	args: anyNumber, flags: serverFlags + " for reason import", run: allowances.add,
}, {
	use:   "allowed",
	short: "Lists the addresses that the allow command has let in",
	long:  "The config's own allow lines are not among them.",
	flags: serverFlags, run: allowances.print,
}, {
	use:   "revoke IP_OR_CIDR",
	short: "Ends the allowances of an address, or within a range",
	long:  "The address is judged like any other again, and any ban of it binds again.\nWith --site it ends only that site's own allowances.",
	args:  1, flags: serverFlags, run: allowances.end,
}, {
	use:   "complain IP",
	short: "Drafts a polite note to an address's abuse contact, with the evidence",
	long:  "It finds the contact by RDAP, and sends nothing. If RDAP fails, the note has no recipient.",
	args:  1, flags: serverFlags + " rdap", run: draftComplaint,
}}
