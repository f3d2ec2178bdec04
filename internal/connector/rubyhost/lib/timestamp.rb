# frozen_string_literal: true

require "date"
require "time"

module LogStash
  class TimestampParserError < StandardError; end

  # An instant in UTC, with the methods of Logstash's class.
  class Timestamp
    include Comparable

    class << self
      # @return [Timestamp]
      def now = new

      # @param arguments [Array<Numeric>] seconds, and optionally microseconds
      # @return [Timestamp]
      def at(*arguments) = new(arguments[0].is_a?(Float) ? Time.at(*arguments).round(6) : Time.at(*arguments))

      # @param text [String]
      # @return [Timestamp]
      def parse(text) = new(Time.parse(text))

      # @param text [String] ISO 8601; UTC unless it has an offset
      # @return [Timestamp]
      def parse_iso8601(text)
        new(DateTime.iso8601(text, Date::GREGORIAN).to_time)
      rescue ArgumentError
        raise TimestampParserError, "invalid timestamp string #{text.inspect}"
      end

      # @param value [Timestamp, Time, String, Object]
      # @return [Timestamp, nil]
      def coerce(value)
        case value
        when Timestamp, Time, String then new(value)
        end
      end
    end

    # @param value [Time, Timestamp, String, nil] nil is the current time
    def initialize(value = nil)
      @time = case value
              when nil then Time.now.floor(3).utc
              when Time then value.getutc
              when Timestamp then value.time
              when String then Timestamp.parse_iso8601(value).time
              else raise TypeError, "wrong argument type #{value.class} (expected Time)"
              end
    end

    # @return [Time] a copy, since Time#localtime changes its receiver
    def time = @time.dup
    alias to_time time

    # @!method to_i, to_f, to_r, tv_sec, usec, tv_usec, nsec, tv_nsec, year
    #   @return [Numeric] as for Time
    %i[to_i to_f to_r tv_sec usec tv_usec nsec tv_nsec year].each { |name| define_method(name) { @time.public_send(name) } }

    # @return [Timestamp]
    def utc = self
    alias gmtime utc

    # @return [String]
    def to_iso8601 = @time.iso8601([3, 6, 9].find { |digits| (@time.nsec % 10**(9 - digits)).zero? })
    alias to_s to_iso8601
    alias inspect to_iso8601

    # @return [String]
    def to_json(*) = "\"#{self}\""

    # @param other [Timestamp, Time, Object]
    # @return [Integer, nil]
    def <=>(other) = @time <=> (other.is_a?(Timestamp) ? other.time : other)
    alias eql? ==

    # @return [Integer]
    def hash = @time.hash

    # @param other [Numeric] seconds
    # @return [Timestamp]
    def +(other) = Timestamp.new((@time + other).round(9))

    # @param other [Numeric, Timestamp, Time]
    # @return [Timestamp, Float] seconds, if other is an instant
    def -(other) = other.is_a?(Numeric) ? self + -other : @time - other.to_time
  end
end
