package schema

import "datastash/internal/base/mem"

// Packed is a plain number of up to 8 characters, so that a reader that has parsed a
// cell spares its visitors parsing it again. It is 0 for any other cell.
type Packed uint32

// Pack parses text, whose decimal mark is point.
func Pack(text string, point byte) Packed {
	digits, scale, ok := mem.ShortNumber(text, point)
	if !ok {
		return 0
	}
	return Packed(digits<<4) | Packed(scale<<1) | 1
}

func (p Packed) digits() int64 { return int64(p >> 4) }
func (p Packed) scale() int    { return int(p >> 1 & 7) }

// Unpack returns the digits, and how many of them follow the decimal mark.
func (p Packed) Unpack() (digits int64, scale int) { return p.digits(), p.scale() }

var inversePowersOfTen = [8]float64{1, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7}

// Approximate returns the number, off by at most two units of a float's last place. It avoids a slow division.
func (p Packed) Approximate() float64 { return float64(p.digits()) * inversePowersOfTen[p.scale()] }

// AddPacked is Add for text that Pack has read as p, which is not 0, with the decimal mark of f.
func (s *Stats) AddPacked(p Packed, text string, f *Format) Kind {
	if text[0] == '0' || f.hasOptions {
		return s.Add(text, f)
	}
	s.Length = max(s.Length, len(text))
	if p.scale() == 0 {
		s.addInteger(p.digits(), len(text))
		return Integer
	}
	s.countDecimal(len(text)-p.scale()-1, p.scale())
	const margin = 1e-9 // relative, and above the error of Approximate
	if near, span := p.Approximate(), &s.Decimals; !span.Any || near*(1-margin) <= span.Min || near*(1+margin) >= span.Max {
		span.add(float64(p.digits()) / float64(powersOfTen[p.scale()]))
	}
	return Decimal
}
