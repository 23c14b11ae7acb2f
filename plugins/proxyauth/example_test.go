package proxyauth_test

import (
	"fmt"
	"log"
	"net/http"
	"net/netip"

	"github.com/belfryhq/belfry/plugins/proxyauth"
)

func Example() {
	proxy, err := proxyauth.New(proxyauth.Config{ // for module.Config.Auth
		From:            []netip.Prefix{netip.MustParsePrefix("10.0.0.2/32")},
		GroupsHeader:    "X-Forwarded-Groups",
		GroupsSeparator: ",", // only if no group's name can hold a comma
	})
	if err != nil {
		log.Fatal(err)
	}

	header := http.Header{"X-Forwarded-User": {"alice"}, "X-Forwarded-Groups": {"ops, dev"}}
	for _, from := range []string{"10.0.0.2:4000", "10.0.0.9:4000"} {
		user, err := proxy.Authenticate(&http.Request{RemoteAddr: from, Header: header})
		fmt.Printf("%q %v %v\n", user.ID, user.Groups, err)
	}
	// Output:
	// "alice" [ops dev] <nil>
	// "" [] <nil>
}
