package grok

import "strings"

// legacyDefinitions are the formats that the imported legacy set lacks, or has
// in an older form.
var legacyDefinitions = map[string]string{
	"COMMONAPACHELOG":   `%{HTTPD_COMMONLOG}`,
	"COMBINEDAPACHELOG": `%{HTTPD_COMBINEDLOG}`,
	"HTTPD_COMMONLOG": spaced(`%{IPORHOST:clientip}`, `%{HTTPDUSER:ident}`, `%{HTTPDUSER:auth}`, `\[%{HTTPDATE:timestamp}\]`,
		`"`+requestLine+`"`, orDash(`%{NUMBER:response}`), orDash(`%{NUMBER:bytes}`)),
	"HTTPD_COMBINEDLOG": spaced(`%{HTTPD_COMMONLOG}`, `%{QS:referrer}`, `%{QS:agent}`),

	"BIND9": spaced(`%{BIND9_TIMESTAMP:timestamp}`, `queries:`, `%{LOGLEVEL:loglevel}:`, `client(?: @0x\h+)?`,
		`%{IP:clientip}#%{POSINT:clientport}`, `\(%{GREEDYDATA:query}\):`, `query:`, `%{GREEDYDATA:query}`, `IN`,
		`%{GREEDYDATA:querytype}`, `\(%{IP:dns}\)`),
	"CISCOFW304001": `%{IP:src_ip}(?:\(%{DATA:src_fwuser}\))? Accessed URL %{IP:dst_ip}:%{GREEDYDATA:dst_url}`,
	"EXIM_MESSAGE_ARRIVAL": `%{EXIM_DATE:timestamp}(?: %{EXIM_PID})? %{EXIM_MSGID:exim_msgid} (?<exim_flags><=) (?<exim_status>[a-z:] )?` +
		`%{EMAILADDRESS:exim_sender_email}%{EXIM_NAMED_FIELDS}(?:(?: from %{NOTSPACE})? for %{EMAILADDRESS:exim_recipient_email})?`,
	"SHOREWALL": `%{SYSLOGTIMESTAMP:timestamp} %{WORD:nf_host} .*Shorewall:%{WORD:nf_action1}?:%{WORD:nf_action2}?.*?` + netfilterAddresses +
		` LEN=%{WORD:nf_len} TOS=%{WORD:nf_tos} PREC=%{WORD:nf_prec} TTL=%{INT:nf_ttl} ID=%{INT:nf_id}.*? PROTO=%{WORD:nf_protocol}` + netfilterPorts,
	"SFW2": `(?:%{SYSLOGTIMESTAMP:timestamp}|%{TIMESTAMP_ISO8601:timestamp})\s*%{HOSTNAME}\s*kernel\S+\s*(?:%{NAGIOSTIME}\s*)?` +
		`SFW2-INext-%{NOTSPACE:nf_action}\s*` + netfilterAddresses + `.*? PROTO=%{WORD:nf_protocol}(?:` + netfilterPorts + `)?`,
	"REDISMONLOG": spaced(`%{NUMBER:timestamp}`, `\[%{INT:database}`, `%{IP:client}:%{NUMBER:port}\]`, `"%{WORD:command}"\s?%{GREEDYDATA:params}`),
	"SQUID3": strings.Join([]string{`%{NUMBER:timestamp}`, `%{NUMBER:duration}`, `%{IP:client_address}`,
		`%{WORD:cache_result}/%{NONNEGINT:status_code}`, `%{NUMBER:bytes}`, `%{WORD:request_method}`, `%{NOTSPACE:url}`, `%{NOTSPACE:user}`,
		`%{WORD:hierarchy_code}/` + orDash(`%{IPORHOST:server}`), `%{NOTSPACE:content_type}`}, `\s+`),
	"CLOUDFRONT_ACCESS_LOG": strings.Join([]string{`(?<timestamp>%{YEAR}-%{MONTHNUM}-%{MONTHDAY}`, `%{TIME})`,
		`(?<x_edge_location>[\w-]+)`, orDash(`%{NUMBER:sc_bytes:int}`), `%{IPORHOST:clientip}`, `%{WORD:cs_method}`, `%{HOSTNAME:cs_host}`,
		`%{NOTSPACE:cs_uri_stem}`, `%{NUMBER:sc_status:int}`, cell("referrer"), cell("agent"), cell("cs_uri_query"), cell("cookies"),
		`%{WORD:x_edge_result_type}`, `%{NOTSPACE:x_edge_request_id}`, `%{HOSTNAME:x_host_header}`, `%{URIPROTO:cs_protocol}`,
		`%{INT:cs_bytes:int}`, `%{NUMBER:time_taken:float}`, cell("x_forwarded_for"), cell("ssl_protocol"), cell("ssl_cipher"),
		cell("x_edge_response_result_type")}, `\t`),
}

// The parts of a line that the kernel's netfilter logs.
const (
	netfilterAddresses = `IN=%{USERNAME:nf_in_interface}?.*? OUT=%{USERNAME:nf_out_interface}?.*?` +
		`(?: MAC=%{COMMONMAC:nf_dst_mac}:%{COMMONMAC:nf_src_mac}?\S*)? +SRC=%{IP:nf_src_ip} +DST=%{IP:nf_dst_ip}`
	netfilterPorts = `.*? SPT=%{INT:nf_src_port}? +DPT=%{INT:nf_dst_port}?.*`
)

const requestLine = `(?:%{WORD:verb} %{NOTSPACE:request}(?: HTTP/%{NUMBER:httpversion})?|%{DATA:rawrequest})`

func spaced(parts ...string) string { return strings.Join(parts, " ") }
func orDash(part string) string     { return `(?:-|` + part + `)` }
func cell(field string) string      { return `(?<` + field + `>[^\t]*)` }

// legacyEdits bring imported legacy definitions up to date, as pairs of old and new text.
var legacyEdits = map[string][]string{
	"HTTPD20_ERRORLOG": {":errormsg}", ":message}"},
	"HTTPD24_ERRORLOG": {
		`%{WORD:module}`, `%{WORD:module}?`, `:tid %{NUMBER:tid}`, `(?::tid %{NUMBER:tid})?`, ":proxy_errormessage}", ":proxy_message}",
		":client}", ":clientip}", ` %{DATA:errorcode}:`, `(?: %{DATA:errorcode}:)?`,
	},
	"JAVAFILE":                     {`0-9_`, `0-9$_`},
	"JAVAMETHOD":                   {`<init>`, `<(?:cl)?init>`},
	"SYSLOG5424BASE":               {`%{HOSTNAME:`, `%{IPORHOST:`},
	"CISCOFW106015":                {`}  on`, `} +on`},
	"CISCOFW313005":                {`\.  Original`, `\.\s+Original`},
	"EXIM_PID":                     {`%{POSINT}`, `%{POSINT:pid}`},
	"EXIM_REMOTE_HOST":             {`%{IP:remote_host}\])`, `%{IP:remote_host}\])(?::%{POSINT:remote_port})?`},
	"HAPROXYHTTPBASE":              {`)?))?"`, `)?))?"?`},
	"NAGIOS_TIMEPERIOD_TRANSITION": {`DATA:nagios_unknown`, `NUMBER:nagios_unknown`},
	"BACULA_LOG_NOOPEN":            {`\s+`, `\s*`},
	"BACULA_LOG_NOOPENDIR":         {`\s+`, `\s*`},
	"BACULA_LOG_NOSTAT":            {`\s+`, `\s*`},
	"BACULA_LOG_DIFF_FS":           {`\s+`, `\s*`},
	"BACULA_LOG_NO_AUTH":           {`%{HOSTNAME}`, `%{DATA}`},
	"BACULA_LOGLINE":               {` JobId %{INT:jobid}`, `(?: JobId %{INT:jobid})?`},
	"ELB_ACCESS_LOG":               {`%{INT:backend_response:int}`, `(?:-|%{INT:backend_response:int})`},
}

// ecsDefinitions are those whose fields the imported ECS set leaves out.
var ecsDefinitions = map[string]string{
	"EMAILLOCALPART": emailAtom + `{1,64}(?:\.` + emailAtom + `{1,62})*`,
	"URIHOST":        `%{IPORHOST}(?::%{POSINT})?`,
	"SYSLOGPROG":     `%{PROG:[process][name]}(?:\[%{POSINT:[process][pid]:int}\])?`,
	"SYSLOGFACILITY": `<%{NONNEGINT:[log][syslog][facility][code]:int}.%{NONNEGINT:[log][syslog][priority]:int}>`,
	"SYSLOGBASE":     `%{SYSLOGTIMESTAMP:timestamp}(?: %{SYSLOGFACILITY})? %{SYSLOGHOST:[host][hostname]} %{SYSLOGPROG}:`,
	"BACULA_LOG":     `%{BACULA_LOGLINE}`,
	"IPTABLES4_FRAG": `(?:CE|DF|MF)*`,
	"MONGO_QUERY":    `\{ .*(?= \} ntoreturn:) \}`,
}

const emailAtom = "[\\w!#$%&'*+/=?^`{|}~-]"

// ecsRenames turn the imported set's OpenTelemetry names into those of ECS.
var ecsRenames = []string{
	":long}", ":int}",
	"(:?", "(?:",
	":host.name}", ":host.hostname}",
	".body.size:", ".body.bytes:",
	":process.command}", ":process.name}",
	":network.protocol.name}", ":network.protocol}",
	":db.mongodb.", ":mongodb.",
	":metadata.", ":@metadata.",
	"IP:source.address}", "IP:source.ip}",
	"IPV4:source.address}", "IPV4:source.ip}",
	"IPV6:source.address}", "IPV6:source.ip}",
	"IP:destination.address}", "IP:destination.ip}",
	"IPV4:destination.address}", "IPV4:destination.ip}",
	"IPV6:destination.address}", "IPV6:destination.ip}",
	"IP:client.address}", "IP:client.ip}",
	"IP:server.address}", "IP:server.ip}",
}

// ecsEdits mend single imported definitions, before ecsRenames apply.
var ecsEdits = map[string][]string{
	"BIND9_QUERYLOG":        {":bing.", ":bind."},
	"CLOUDFRONT_ACCESS_LOG": {`%{WORD:aws.cloudfront.x_edge_location}`, `(?P<aws___cloudfront___x_edge_location>[\w-]+)`, "IPORHOST:source.address", "IPORHOST:source.ip"},
	"EXIM_MSG_SIZE":         {".body.size:", ".size:"},
	"EXIM_REMOTE_HOST":      {`\(%{NOTSPACE:source.host.name}\)`, `%{NOTSPACE:source.address}`},
	"HAPROXYHTTPBASE":       {":source.address}", ":[source][address]}"},
	"HAPROXYTCP":            {":source.address}", ":[source][address]}"},
	"IPTABLES":              {"A-Fa-f0-9{2}", `\h\h`},
	"MONGO_SLOWQUERY":       {`\{ %{MONGO_QUERY_CONTENT:db.mongodb.query.original} \}`, `%{MONGO_QUERY:db.mongodb.query.original}`},
	"RUUID":                 {`\S`, `\h`},
	"SYSLOGPAMSESSION":      {"(%{GREEDYDATA:message})", "(?=%{GREEDYDATA:message})"},

	"CISCOFW302013_302014_302015_302016": {"name?}", "name}"},
	"CISCOFW313005":                      {"payload.source.address}", "payload.source.ip}", "payload.destination.address}", "payload.destination.ip}"},
	"CISCOFW602303_602304":               {"SPI=", `SPI=\s?`, "user=", `user=\s?`},
	"CISCOFW733100":                      {`\\s*%{DATA:[`, `\[\s*%{DATA:`},
	"CISCOFW106023": {
		":action}", ":cisco.asa.outcome}", ":network.protocol.name}", ":cisco.asa.network.transport}",
		"%{DATA:source.interface}:%{DATA:source.address}(/%{INT:source.port})?(\\(%{DATA:source.fwuser}\\))?", "%{CISCO_SRC_HOST_PORT_USER}",
		"%{DATA:destination.interface}:%{DATA:destination.address}(/%{INT:destination.port})?(\\(%{DATA:destination.fwuser}\\))?", "%{CISCO_DST_HOST_PORT_USER}",
		":icmp_type}", ":cisco.asa.icmp_type:int}", ":icmp_code}", ":cisco.asa.icmp_code:int}",
		":policy_id}", ":cisco.asa.rule_name}", ":hashcode", ":metadata.cisco.asa.hashcode",
	},
}
