package httpclient

import (
	"net/netip"
	"strings"
	"testing"
)

// These tests classify addresses, and connect to none.
func TestPermits(t *testing.T) {
	for expected, list := range map[bool]string{
		true: "1.1.1.1 93.184.215.14 172.32.0.1 100.128.0.1 ::ffff:8.8.8.8 2606:4700::1111 64:ff9b::808:808",
		false: `127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.1.2.3 172.16.0.1 172.31.255.255 192.168.0.1 169.254.169.254 100.100.100.200
			192.0.0.192 168.63.129.16 198.19.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::7f00:1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 fe80::1
			fe80::1%eth0 fd00:ec2::254 fec0::1 ff02::1 64:ff9b::a00:1 64:ff9b::a9fe:a9fe 64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1%eth0`,
	} {
		for text := range strings.FieldsSeq(list) {
			if Permits(nil, netip.MustParseAddr(text)) != expected {
				t.Errorf("%s: want %v", text, expected)
			}
		}
	}
}

func TestAllowedNetworks(t *testing.T) {
	var allowed []netip.Prefix
	for _, text := range []string{"10.1.0.0/16", "::ffff:192.168.0.7"} {
		network, err := ParseNetwork(text)
		if err != nil {
			t.Fatal(err)
		}
		allowed = append(allowed, network)
	}
	for text, expected := range map[string]bool{"10.1.2.3": true, "::ffff:10.1.2.3": true, "10.2.0.1": false, "192.168.0.7": true, "192.168.0.8": false} {
		if Permits(allowed, netip.MustParseAddr(text)) != expected {
			t.Errorf("%s: want %v", text, expected)
		}
	}
	if _, err := ParseNetwork("intranet"); err == nil {
		t.Error("a name was taken for a network")
	}
}
