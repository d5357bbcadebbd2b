// Package decimal prints floating-point numbers in Java's notation, with the
// shortest digits that read back as the same number.
package decimal

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strconv"
)

// AppendFloat64 appends what Java's Double.toString gives.
func AppendFloat64(dst []byte, v float64) []byte {
	raw := math.Float64bits(v)
	fraction, shift := raw&(1<<52-1), 1075-int(raw>>52&0x7ff)
	if shift < 1 || shift > maxShift || fraction == 0 {
		return appendAny(dst, v, 64)
	}
	digits, scale := shortest(fraction|1<<52, uint(shift))
	return appendScaled(dst, raw>>63 != 0, digits, scale)
}

// AppendFloat32 appends what Java's Float.toString gives.
func AppendFloat32(dst []byte, v float32) []byte {
	raw := math.Float32bits(v)
	fraction, shift := uint64(raw&(1<<23-1)), 150-int(raw>>23&0xff)
	if shift < 1 || shift > maxShift || fraction == 0 {
		return appendAny(dst, float64(v), 32)
	}
	digits, scale := shortest(fraction|1<<23, uint(shift))
	return appendScaled(dst, raw>>31 != 0, digits, scale)
}

// maxShift keeps 10^scale and the remainders of [shortest] within 64 bits.
const maxShift = 59

var powersOfTen = [20]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9,
	1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19}

// shortest finds digits / 10^scale for the number mantissa / 2^shift, in exact integer arithmetic.
// Measurements and times nearly all fall in its range, where it is several times as fast as strconv.
//
// The scale is chosen so that the decimals that round to the number span between 1 and 10 units.
// That span holds at most one multiple of ten, which is then the shortest. Otherwise the nearest
// whole unit is. No candidate lies on the edge of the span, as an edge has more decimals than scale.
func shortest(mantissa uint64, shift uint) (digits uint64, scale int) {
	shift &= 63
	scale = int(shift*78913>>18) + 1 // ceil(shift * log10(2))
	span := powersOfTen[scale]
	high, low := bits.Mul64(mantissa, span)
	unit := uint64(1) << shift
	digits, remainder := high<<((64-shift)&63)|low>>shift, low&(unit-1)

	last := digits % 10
	aboveTen := last<<shift + remainder
	rounded := digits + (remainder+unit>>1-1+digits&1)>>shift // half to even
	if aboveTen < span/2 {
		rounded = digits - last
	}
	if 10<<shift-aboveTen < span/2 {
		rounded = digits - last + 10
	}
	return rounded, scale
}

const zeros = 0x3030303030303030

// eightDigits spreads n, below 10^8, over eight bytes with the first digit in the lowest.
func eightDigits(n uint64) uint64 {
	fours := n/10000 | n%10000<<32
	hundreds := fours * 10486 >> 20 & 0x7f0000007f
	twos := (fours-100*hundreds)<<16 | hundreds
	tens := twos * 103 >> 10 & 0x000f000f000f000f
	return (twos-10*tens)<<8 | tens
}

// appendScaled appends digits / 10^scale, where digits is above 0 and below 10^17.
func appendScaled(dst []byte, negative bool, digits uint64, scale int) []byte {
	// Digits are right-aligned in text[:24], with zeros around them.
	var text [48]byte
	low, middle := eightDigits(digits%1e8), digits/1e8
	if middle < 10 {
		middle <<= 56
	} else {
		text[7] = byte(middle / 1e8)
		middle = eightDigits(middle % 1e8)
	}
	start, end := 7, 24-bits.LeadingZeros64(low)/8
	if text[7] == 0 {
		if start = 8 + bits.TrailingZeros64(middle)/8; middle == 0 {
			start += bits.TrailingZeros64(low) / 8
		}
	}
	if low == 0 {
		end -= bits.LeadingZeros64(middle) / 8
	}
	text[7] |= '0'
	binary.LittleEndian.PutUint64(text[8:], middle|zeros)
	binary.LittleEndian.PutUint64(text[16:], low|zeros)
	binary.LittleEndian.PutUint64(text[24:], zeros)
	return appendDigits(dst, negative, (*[24]byte)(text[start:]), end-start, 23-start-scale)
}

// appendDigits lays out d.ddd * 10^exponent, given count digits that are followed by zeros.
// It copies fixed lengths and cuts afterwards, which avoids a call for each piece.
func appendDigits(dst []byte, negative bool, digits *[24]byte, count, exponent int) []byte {
	dst = slices.Grow(dst, 40)
	at := len(dst)
	dst = dst[:at+40]
	dst[at] = '-'
	if negative {
		at++
	}
	out := dst[at:]
	switch {
	case exponent < 0 && exponent >= -3:
		binary.LittleEndian.PutUint32(out, '0'|'.'<<8|'0'<<16|'0'<<24)
		*(*[16]byte)(out[1-exponent:]) = [16]byte(digits[:])
		out[17-exponent] = digits[16]
		return dst[:at+1-exponent+count]
	case exponent >= 0 && exponent < 7:
		*(*[8]byte)(out) = [8]byte(digits[:])
		out[exponent+1] = '.'
		*(*[16]byte)(out[exponent+2:]) = [16]byte(digits[exponent+1:])
		return dst[:at+max(count, exponent+2)+1]
	}
	out[0], out[1] = digits[0], '.'
	*(*[16]byte)(out[2:]) = [16]byte(digits[1:])
	dst = append(dst[:at+max(count, 2)+1], 'E')
	if uint(exponent) < 10 {
		return append(dst, '0'+byte(exponent))
	}
	return strconv.AppendInt(dst, int64(exponent), 10)
}

// appendAny handles every number, by way of strconv.
func appendAny(dst []byte, v float64, bitSize int) []byte {
	switch {
	case math.IsNaN(v):
		return append(dst, "NaN"...)
	case math.IsInf(v, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(v, -1):
		return append(dst, "-Infinity"...)
	case math.Abs(v) < 1e7 && v == math.Trunc(v):
		if math.Signbit(v) {
			dst = append(dst, '-')
		}
		return append(strconv.AppendInt(dst, int64(math.Abs(v)), 10), ".0"...)
	}
	var buffer [32]byte
	text := strconv.AppendFloat(buffer[:0], math.Abs(v), 'e', -1, bitSize)
	if text[1] != '.' {
		// Java prints at least two digits, and takes the nearest: 4.9E-324, not 5.0E-324.
		text = strconv.AppendFloat(buffer[:0], math.Abs(v), 'e', 1, bitSize)
	}
	e := bytes.IndexByte(text, 'e')
	exponent, _ := strconv.Atoi(string(text[e+1:]))
	digits := [24]byte([]byte("000000000000000000000000"))
	digits[0] = text[0]
	count := 1 + copy(digits[1:], bytes.TrimRight(text[2:e], "0"))
	return appendDigits(dst, v < 0, &digits, count, exponent)
}
