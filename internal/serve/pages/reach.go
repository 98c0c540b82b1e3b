package pages

import (
	"html/template"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"

	"catalogsync/internal/report/advice"
	"catalogsync/internal/report/pending"
	"catalogsync/internal/report/upgrade"
)

// reach is how the reader of a page gets a command to this daemon.
type reach struct {
	// anybody is for the commands that only read, and admin for those that need the token or loopback.
	anybody, admin advice.Daemon
	// Caveat says what else an admin's command needs, if anything.
	Caveat string
}

func (s site) reachFor(request *http.Request) reach {
	scheme := "http://"
	if request.Header.Get("X-Forwarded-Proto") == "https" {
		scheme = "https://"
	}
	listen, tokenFile := s.daemon.Access()
	server := scheme + request.Host
	r := reach{anybody: advice.Daemon{Server: server}, admin: advice.Daemon{Server: server, TokenFile: tokenFile}}
	host, _, _ := net.SplitHostPort(listen)
	local, isTCP := request.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	switch {
	case tokenFile != "":
		r.Caveat = "The file is the daemon's `webhookTokenFile`. On another machine, name a copy of it."
	case !isTCP || (local.IP.IsLoopback() && !IsProxied(request) && isLoopback((&url.URL{Host: request.Host}).Hostname())):
	case isLoopback(host):
		r.admin.Server = "http://localhost:" + strconv.Itoa(local.Port)
		r.Caveat = "Run it where the daemon runs, as with `kubectl exec`. Other callers need a `webhookTokenFile`."
	default:
		r.Caveat = "The daemon refuses this until it has a `webhookTokenFile`. Set one, and add `--token-file`."
	}
	return r
}

// IsProxied reports whether a request shows that the caller is not the peer of the connection.
func IsProxied(request *http.Request) bool {
	// A bare proxy_pass of nginx adds no header, and asks for the loopback address. It speaks HTTP/1.0, as no client of ours does.
	if !request.ProtoAtLeast(1, 1) {
		return true
	}
	return slices.ContainsFunc([]string{"Via", "Forwarded", "X-Forwarded-For", "X-Real-Ip"}, func(name string) bool { return request.Header.Get(name) != "" })
}

// isLoopback takes an unspecified address too, which includes loopback.
func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "" || host == "localhost" || (err == nil && (address.IsLoopback() || address.IsUnspecified()))
}

// complete adds the flags to the commands that a page's messages suggest. An author's description has no kbd element, and so gets none.
func (r reach) complete(page string) string {
	flags := func(command string) string {
		if command == "trigger" {
			return template.HTMLEscapeString(r.admin.Flags(command))
		}
		return template.HTMLEscapeString(r.anybody.Flags(command))
	}
	return typed.ReplaceAllStringFunc(page, func(element string) string { return advice.Complete(element, flags) })
}

// command is one for an admin to copy.
type command struct{ Text, Caveat string }

func (r reach) release(name string) command {
	return command{"catalogsync trigger " + name + " --allow-removals" + r.admin.Flags("trigger"), r.Caveat}
}

// review needs an admin only if a bundle has to be fetched.
func (r reach) review(report upgrade.Review, fetches bool) command {
	text := pending.ReviewCommand(report.Catalog, report.Package, report.Bundle)
	if fetches {
		return command{text + r.admin.Flags("review"), r.Caveat}
	}
	return command{Text: text + r.anybody.Flags("review")}
}
