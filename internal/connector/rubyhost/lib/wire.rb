# frozen_string_literal: true

require "json"

module Datastash
  # Converts between Ruby values and the JSON data that events hold. A value that
  # JSON lacks is a hash with the one key MARKER, which is random so that no event
  # can forge it: [seconds, nanoseconds] for a timestamp, or a number's text.
  module Wire
    MARKER = ARGV.shift.dup.freeze
    MAX_DEPTH = 990
    NON_FINITE = { "NaN" => Float::NAN, "+Inf" => Float::INFINITY, "-Inf" => -Float::INFINITY }.freeze
    # Each string that the code got from the current event, followed by a copy, to detect changes in place.
    EXPORTED = []

    # The operations of a result; values.go has the same list.
    SET, REMOVE, CANCEL, EMIT, LOG, FAIL, TIME_OUT, SKIP = *0..7

    module_function

    # @param data [Object] event data
    # @return [Object] a Ruby value, in which arrays and hashes are copies
    def export(data)
      case data
      when String
        EXPORTED.push(data, data.dup)
        data
      when Hash
        marked = data[MARKER]
        marked ? export_marked(marked) : data.transform_values { |item| export(item) }
      when Array then data.map { |item| export(item) }
      else data
      end
    end

    # @param marked [Array(Integer, Integer), String]
    # @return [LogStash::Timestamp, Float, BigDecimal]
    def export_marked(marked)
      return LogStash::Timestamp.new(Time.at(marked[0], marked[1], :nsec)) if marked.is_a?(Array)

      NON_FINITE.fetch(marked) do
        require "bigdecimal"
        BigDecimal(marked)
      end
    end

    # @param value [Object] a Ruby value
    # @param depth [Integer]
    # @return [Object] a deep copy as event data
    def import(value, depth = 0)
      case value
      when String then value.encoding == Encoding::UTF_8 && value.valid_encoding? ? value * 1 : import_text(value)
      when Integer, nil, true, false then value
      when Float then value.finite? ? value : { MARKER => NON_FINITE.key(value) || "NaN" }
      when Hash, Array then import_container(value, depth + 1)
      when LogStash::Timestamp, Time then { MARKER => [value.to_i, value.nsec] }
      when Symbol then import(value.to_s)
      when DateTime then import(value.to_time)
      when Date then value.iso8601
      when Numeric then value.class.name == "BigDecimal" && value.finite? ? { MARKER => value.to_s("F") } : import(value.to_f)
      else raise TypeError, "an event cannot hold a value of class #{value.class}; convert it to a string, number, array or hash"
      end
    end

    # @param value [Hash, Array]
    # @param depth [Integer]
    # @return [Hash, Array]
    def import_container(value, depth)
      raise ArgumentError, "the value is nested over #{MAX_DEPTH} levels deep, or contains itself" if depth > MAX_DEPTH
      return value.map { |item| import(item, depth) } if value.is_a?(Array)

      copy = {}
      value.each { |key, item| copy[import(key.to_s)] = import(item, depth) }
      copy
    end

    # @param text [String] in another encoding than UTF-8, or invalid
    # @return [String]
    def import_text(text)
      is_bytes = [Encoding::BINARY, Encoding::US_ASCII].include?(text.encoding)
      copy = is_bytes ? String.new(text, encoding: Encoding::UTF_8) : text.encode(Encoding::UTF_8)
      return copy if copy.valid_encoding?

      raise EncodingError, "the string is not valid UTF-8; use encode, scrub or Base64"
    end

    # @param text [Object]
    # @return [String] valid UTF-8, for a log message
    def scrub(text) = String.new(text.to_s, encoding: Encoding::UTF_8).scrub
  end
end
