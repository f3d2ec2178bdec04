package httpclient

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"syscall"
	"time"
)

// BlockedAddressError is a connection that was not made.
type BlockedAddressError struct{ Address netip.Addr }

func (r BlockedAddressError) Error() string {
	return fmt.Sprintf("%s is not a public address; the server may fetch from it only if it is started with --allow-network %[1]s", r.Address)
}

// NewRestrictedClient fetches URLs that users of the server give. It connects only
// to public addresses and to those in allowed. The check is on the address that is
// dialed, so it holds for any notation of the host, any DNS answer and each redirect.
// It uses no proxy, which would connect on its behalf unchecked.
func NewRestrictedClient(allowed []netip.Prefix) *http.Client {
	transport := NewTransport(NewRestrictedDialer(allowed))
	transport.Proxy = nil
	return &http.Client{Transport: transport, CheckRedirect: checkDownloadRedirect}
}

// NewRestrictedDialer returns a dialer that connects only to the addresses that Permits accepts.
func NewRestrictedDialer(allowed []netip.Prefix) *net.Dialer {
	return &net.Dialer{Timeout: 10 * time.Second, Control: func(_, address string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(address)
		if err == nil && !Permits(allowed, to.Addr()) {
			return BlockedAddressError{normalizeAddress(to.Addr())}
		}
		return err
	}}
}

// Permits reports whether an address is public, or in allowed.
func Permits(allowed []netip.Prefix, address netip.Addr) bool {
	address = normalizeAddress(address)
	return isPublic(address) || slices.ContainsFunc(allowed, func(p netip.Prefix) bool { return p.Contains(address) })
}

// ParseNetwork reads an address, or a range such as 10.0.0.0/8.
func ParseNetwork(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		address = normalizeAddress(address)
		return address.Prefix(address.BitLen())
	}
	network, err := netip.ParsePrefix(text)
	if err != nil {
		return network, fmt.Errorf("%q is neither an IP address nor a range such as 10.0.0.0/8", text)
	}
	return network, nil
}

// normalizeAddress drops what would keep an address from matching its range.
func normalizeAddress(address netip.Addr) netip.Addr { return address.WithZone("").Unmap() }

func isPublic(address netip.Addr) bool {
	within := func(networks ...string) bool {
		return slices.ContainsFunc(networks, func(n string) bool { return netip.MustParsePrefix(n).Contains(address) })
	}
	switch {
	case !address.IsGlobalUnicast() || address.IsPrivate():
		return false
	case address.Is4():
		return !within(
			"0.0.0.0/8", "240.0.0.0/4", // this network, reserved
			"100.64.0.0/10", "198.18.0.0/15", // carriers and overlay networks, benchmarks
			"192.0.0.0/24", "192.88.99.0/24", // protocol assignments, 6to4 relays
			"192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", // documentation
			"168.63.129.16/32", // Azure's host agent
		)
	case within("64:ff9b::/96"): // NAT64 leads to the IPv4 address in its last bytes.
		return isPublic(netip.AddrFrom4([4]byte(address.AsSlice()[12:])))
	}
	// Teredo and 6to4 are tunnels to any IPv4 address; the others are for documentation.
	return within("2000::/3") && !within("2001::/23", "2002::/16", "2001:db8::/32", "3fff::/20")
}
