package decimal

import (
	"encoding/binary"
	"math"
)

// ParseFloat64 reads a number such as 12, -0.25 or 1.7E9, of at most 15 digits. That is nearly every one that we print.
// It refuses all else, and what starts with a needless zero.
func ParseFloat64(text []byte) (v float64, ok bool) {
	v, _, _, ok = parse(text)
	return v, ok
}

// ParseFloat32 also refuses a number that is not the shortest for its float, and some rare ones that are.
func ParseFloat32(text []byte) (v float32, ok bool) {
	wide, written, scale, ok := parse(text)
	v = float32(wide)
	raw := math.Float32bits(v)
	fraction, shift := uint64(raw&(1<<23-1)), 150-int(raw>>23&0xff)
	padding := scaleOf(shift) + 1 - scale
	if shift < 1 || shift > maxShift || fraction == 0 || padding < 0 || padding >= len(powersOfTen) {
		return v, ok && float64(v) == wide && written < 1e6 // so few digits always survive in a float
	}
	digits, last := shortest(fraction|1<<23, steps[shift])
	return v, ok && written*powersOfTen[padding] == digits*10+last
}

// parse also gives the size of the number as digits / 10^scale.
func parse(text []byte) (v float64, digits uint64, scale int, ok bool) {
	if len(text) == 0 {
		return 0, 0, 0, false
	}
	sign := oneIf(text[0] == '-')
	start, end, exponent := int(sign), len(text), 0
	if end > 4 && text[end-2] == 'E' && text[end-1]-'0' <= 9 {
		end, exponent = end-2, int(text[end-1]-'0')
	}
	point := start
	for ; point < end && text[point]-'0' <= 9; point++ {
		digits = digits*10 + uint64(text[point]-'0')
	}
	scale = max(end-point-1, 0)
	if point == start || point > start+1 && text[start] == '0' || point-start+scale > 15 ||
		point < len(text) && (text[point] != '.' || scale == 0) {
		return 0, 0, 0, false
	}
	fraction, ok := lastDigits(text[:end], scale)
	digits, scale = digits*powersOfTen[scale]+fraction, scale-exponent
	// Both numbers are exact, so the one operation rounds correctly.
	if scale >= 0 {
		v = float64(int64(digits)) / float64(int64(powersOfTen[scale]))
	} else {
		v = float64(int64(digits)) * float64(int64(powersOfTen[-scale]))
	}
	return math.Float64frombits(math.Float64bits(v) | sign<<63), digits, scale, ok
}

// lastDigits reads the number that a text ends in, of up to 16 digits. It takes eight at once, with no branch on their count.
func lastDigits(text []byte, count int) (n uint64, ok bool) {
	if len(text) < 8 {
		for _, b := range text[len(text)-count:] {
			if b-'0' > 9 {
				return 0, false
			}
			n = n*10 + uint64(b-'0')
		}
		return n, true
	}
	start := len(text) - 8 - (count-8)*int(oneIf(count > 8))
	high := (binary.LittleEndian.Uint64(text[start:]) ^ zeroDigits) << uint(128-8*count)
	low := (binary.LittleEndian.Uint64(text[len(text)-8:]) ^ zeroDigits) &^ (math.MaxUint64 >> uint(8*count))
	const aboveNine, highBits = 0x7676767676767676, 0x8080808080808080
	return numberOf(high)*1e8 + numberOf(low), (high|low|(high+aboveNine)|(low+aboveNine))&highBits == 0
}

// numberOf is the reverse of [eightDigits].
func numberOf(digits uint64) uint64 {
	twos := (digits*10 + digits>>8) & 0x00ff00ff00ff00ff
	fours := (twos*100 + twos>>16) & 0x0000ffff0000ffff
	return (fours*10000 + fours>>32) & 0xffffffff
}
