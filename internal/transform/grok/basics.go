package grok

import (
	"fmt"
	"sync"
)

// basics are the definitions without fields that the imported sets simplify or
// lack. Where they can, they let the next character settle each choice, so that
// matching needs no backtracking.
var basics = sync.OnceValue(func() map[string]string {
	const octet = `(?:[01]\d{0,2}|2(?:[0-4]\d?|5[0-5]?|[6-9])?|[3-9]\d?)`
	quoted := func(mark string) string { return fmt.Sprintf(`%[1]s[^%[1]s\\]*+(?:\\.[^%[1]s\\]*+)*%[1]s`, mark) }
	return map[string]string{
		"BASE10NUM":    `(?<![\d.+-])[+-]?+(?:\d++(?>\.\d++|)|\.\d++)`,
		"BASE16NUM":    `(?<!\h)[+-]?(?:0x)?\h+`,
		"BASE16FLOAT":  `\b(?<![\h.])[+-]?(?:0x)?(?:\h+(?:\.\h*)?|\.\h+)\b`,
		"QUOTEDSTRING": `(?<!\\)(?:` + quoted(`"`) + `|` + quoted(`'`) + `|` + quoted("`") + `)`,
		"URN":          `urn:[a-zA-Z\d][a-zA-Z\d-]{0,31}:(?:[\w!#$'()*+,./:;=?@-]|%\h\h)+`,

		"IPV4": `(?<!\d)` + octet + `\.` + octet + `\.` + octet + `\.` + octet + `(?!\d)`,
		"IPV6": `(?:\h{1,4}:` + ipv6After(1) + `|:` + ipv6Gap(0) + `)(?:%.+)?`,

		"UNIXPATH": `/[/[:alnum:]!$%+,.:@_~-]*`,
		"WINPATH":  `(?:[a-zA-Z]++:|\\)\\[^*?]*`,
		"URIPROTO": `[a-zA-Z][a-zA-Z\d.+-]+`,
		"URIPATH":  `/[\w!#$%&'()*+,./:;=@{}~-]*`,

		// English and German, with either initial.
		"MONTH": `\b(?:[Jj](?:an(?:uary?)?|un[ei]?|ul[yi]?)|[Ff]eb(?:ruary?)?|[Mm](?:[aä]?r(?:ch|z)?|a[yi]?)|` +
			`[Aa](?:pr(?:il)?|ug(?:ust)?)|[Ss]ep(?:tember)?|[Oo][ck]?t(?:ober)?|[Nn]ov(?:ember)?|[Dd]e[cz](?:ember)?)\b`,
		"MONTHDAY": `0[1-9]|[12]\d?|3[01]?|[4-9]`,
		"YEAR":     `\d\d(?:\d\d)?`,
		"HOUR":     `[01]\d?|2[0-3]?|[3-9]`,
		"SECOND":   `(?:[0-5]\d?|60?|[7-9])(?:[.,:]\d+)?`,
		"TIME":     `%{HOUR}:%{MINUTE}:%{SECOND}(?!\d)`,
		"TZ":       `[ACEMP][DS]T|UTC`,

		"LOGLEVEL": `A(?:lert|LERT)|alert|T(?:race|RACE)|trace|D(?:ebug|EBUG)|debug|N(?:otice|OTICE)|notice|` +
			`[Ii]nfo?(?:rmation)?|INFO?(?:RMATION)?|[Ww]arn?(?:ing)?|WARN?(?:ING)?|` +
			`[Ee](?:rr?(?:or)?|merg(?:ency)?)|E(?:RR?(?:OR)?|MERG(?:ENCY)?)|[Cc]rit?(?:ical)?|CRIT?(?:ICAL)?|` +
			`F(?:atal|ATAL)|fatal|S(?:evere|EVERE)|severe`,
	}
})

// dottedQuad is an IPv4 address at the end of an IPv6 one, without leading zeros.
const dottedQuad = `(?:(?:25[0-5]|(?:2[0-4]|1\d|[1-9])?\d)\.){3}(?:25[0-5]|(?:2[0-4]|1\d|[1-9])?\d)`

// ipv6After matches the rest of an address after some groups, each with its colon.
func ipv6After(groups int) string {
	switch groups {
	case 7:
		return `(?:\h{1,4}|:)`
	case 6:
		return `(?:\h{1,4}:` + ipv6After(7) + `|:\h{1,4}|` + dottedQuad + `|:)`
	}
	return `(?:\h{1,4}:` + ipv6After(groups+1) + `|` + ipv6Gap(groups) + `)`
}

// ipv6Gap matches the rest of an address from the second colon of "::".
func ipv6Gap(groups int) string {
	return fmt.Sprintf(`(?:(?::\h{1,4}){0,%d}:%s|(?::\h{1,4}){1,%d}|:)`, 5-groups, dottedQuad, 7-groups)
}
