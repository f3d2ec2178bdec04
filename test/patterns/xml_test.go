package patterns_test

import "testing"

func TestXML(t *testing.T) {
	const (
		order  = `{"m":"<?xml version='1.0' encoding='latin1'?>\r\n<order id='7'><item n='2'>Tea &amp; caf&#233;</item><item><![CDATA[<b>]]></item><note/><to><city>Oslo</city></to></order>"}`
		spaced = `{"m":"<s:a xmlns:s='urn:s' xmlns='urn:d'><s:b s:k='v'>1</s:b><c>2</c></s:a>"}`
		failed = `{"tags":["_xmlparsefailure"]}`
	)
	check(t, []filterCase{
		{name: "whole", filter: `xml { source => "m" target => "d" }`, in: order,
			out: `{"d":{"id":"7","item":[{"n":"2","content":"Tea & café"},"<b>"],"to":[{"city":["Oslo"]}]}}`},
		{name: "other shapes", filter: `xml { source => "m" target => "m" force_array => false force_content => true suppress_empty => false }`, in: order,
			out: `{"m":{"id":"7","item":[{"n":"2","content":"Tea & café"},{"content":"<b>"}],"note":{},"to":{"city":{"content":"Oslo"}}}}`},
		{name: "text and mixed content", filter: `xml { source => "m" target => "d" }`, in: lines(`{"m":["<a>x</a>"]}`, `{"m":"<a>x<b>y</b>z</a>"}`),
			out: `{"d":"x"} {"d":{"content":["x","z"],"b":["y"]}}`},
		{name: "xpath", filter: `xml { source => "m" store_xml => false add_tag => "hit"
			xpath => ["//item/text()", "items", "/order/@id", "id", "//item[@n=2]", "xml", "/order/none", "none"] }`,
			in:  lines(order, `{"m":"<a/>"}`),
			out: `{"items":["Tea & café","<b>"],"id":["7"],"xml":["<item n=\"2\">Tea &amp; café</item>"],"tags":["hit"]} {}`},
		{name: "xpath functions", filter: `xml { source => "m" store_xml => false force_array => false xpath => { "count(//item)" => "n" "string(/order/to)" => "to" } }`,
			in: order, out: `{"n":"2.0","to":"Oslo"}`},
		{name: "the document's prefixes", filter: `xml { source => "m" store_xml => false xpath => { "/s:a/s:b/@s:k" => "k" "/s:a/xmlns:c/text()" => "c" } }`,
			in: spaced, out: `{"k":["v"],"c":["2"]}`},
		{name: "declared prefixes", filter: `xml { source => "m" store_xml => false namespaces => { "x" => "urn:s" "y" => "urn:d" } xpath => { "/x:a/y:c/text()" => "c" "/y:a" => "no" } }`,
			in: spaced, out: `{"c":["2"]}`},
		{name: "no namespaces", filter: `xml { source => "m" target => "d" remove_namespaces => true xpath => { "/a/b" => "b" } }`,
			in: spaced, out: `{"b":["<b k=\"v\">1</b>"],"d":{"b":[{"k":"v","content":"1"}],"c":["2"]}}`},
		{name: "bad input", filter: `xml { source => "m" target => "d" }`,
			in: lines(`{"m":"<a><b></a>"}`, `{"m":"<a/><a/>"}`, `{"m":"text"}`, `{"m":5}`, `{"m":["<a/>","<a/>"]}`,
				`{"m":"<!DOCTYPE a [<!ENTITY e SYSTEM 'entity.txt'>]><a>&e;</a>"}`, `{"m":" "}`, `{}`),
			files: map[string]string{"entity.txt": "private"},
			out:   lines(failed, failed, failed, failed, failed, failed, `{}`, `{}`)},
		{name: "no target", filter: `xml { source => "m" }`, refusal: "xml needs a target"},
		{name: "bad xpath", filter: `xml { source => "m" target => "d" xpath => { "/a[" => "x" } }`, refusal: "invalid XPath"},
		{name: "lenient parsing", filter: `xml { source => "m" target => "d" parse_options => "strict,recover" }`, refusal: `"recover" is not supported`},
	})
}
