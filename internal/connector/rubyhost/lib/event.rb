# frozen_string_literal: true

module LogStash
  # Logstash's Event API. An event that datastash sent records its changes, which
  # datastash then applies to the original; any other event is sent back whole.
  class Event
    Wire = Datastash::Wire
    METADATA = "@metadata"
    TIMESTAMP = "@timestamp"
    VERSION = "@version"
    TAGS = "tags"
    MAX_PADDING = 1 << 16
    # The names in each field reference.
    PATHS = Hash.new do |paths, reference|
      raise TypeError, "a field reference must be a String, not #{reference.class}" unless reference.is_a?(String)

      paths.clear if paths.size > 10_000
      text = Wire.import(reference)
      is_nested = text.match?(/\A(?<part>\[(?:[^\[\]]+|\g<part>+)\])+\z/)
      paths[text] = (is_nested ? text.scan(/[^\[\]]+/) : [text]).each(&:freeze)
    end
    # The name of each top-level field that takes any value; false for other references.
    PLAIN_NAMES = Hash.new do |plain_names, reference|
      plain_names.clear if plain_names.size > 10_000
      names = PATHS[reference]
      plain_names[reference] = names.size == 1 && names[0] != TIMESTAMP && names[0] != METADATA && names[0]
    end
    private_constant :Wire, :MAX_PADDING, :PATHS, :PLAIN_NAMES

    # @param fields [Hash]
    def initialize(fields = {})
      @data = Wire.import(fields.to_hash)
      @data[VERSION] ||= +"1"
      @data[METADATA] = {} unless @data[METADATA].is_a?(Hash)
      @data[TIMESTAMP] = Wire.import(parse_timestamp(@data[TIMESTAMP]))
    end

    # @api private
    # @param data [Hash{String => Object}] all fields, or those that the code names
    # @param changes [Array, nil] receives three elements for each change
    # @param shares_strings [Boolean] true if the code changes no string in place, so that none needs a copy
    # @return [Event]
    def attach(data, changes, shares_strings)
      @data = data
      @changes = changes
      @shares_strings = shares_strings
      @cancelled = false
      self
    end

    # Stops recording, after adding the strings that the code changed in place.
    # @api private
    # @return [void]
    def detach
      exported = Wire::EXPORTED
      index = exported.size
      while (index -= 2) >= 0
        record_changed_string(@data, exported[index], []) unless exported[index] == exported[index + 1]
      end
      @changes = nil
    end

    # @api private
    # @return [Hash{String => Object}] a copy of the data
    def to_wire = Wire.import(@data)

    # @param reference [String]
    # @return [Object]
    def get(reference)
      if (name = PLAIN_NAMES[reference])
        data = @data[name]
        return @shares_strings && String === data ? data : Wire.export(data)
      end
      names = PATHS[reference]
      Wire.export(find_child(find_parent(names), names[-1]))
    end

    # @param reference [String]
    # @param value [Object]
    # @return [Object] value
    def set(reference, value)
      name = PLAIN_NAMES[reference]
      is_plain = String === value ? @shares_strings && value.ascii_only? : Integer === value || Float === value && value.finite?
      if name && is_plain
        @data[name] = value
        @changes&.push(Wire::SET, name, value)
        return value
      end
      names = PATHS[reference]
      data = Wire.import(value)
      check_top_level(names[0], value) if names.size == 1
      store_nested(names, data)
      @changes&.push(Wire::SET, name || names, Wire.import(data))
      value
    end

    # @param reference [String]
    # @return [Object] the removed value
    def remove(reference)
      return unless include?(reference)

      names = PATHS[reference]
      parent = find_parent(names)
      removed = parent.is_a?(Hash) ? parent.delete(names[-1]) : parent.delete_at(names[-1].to_i)
      @data[METADATA] = {} if names == [METADATA]
      @changes&.push(Wire::REMOVE, names, nil)
      Wire.export(removed)
    end

    # @param reference [String]
    # @return [Boolean]
    def include?(reference)
      names = PATHS[reference]
      child?(find_parent(names), names[-1])
    end

    # @param name [String]
    # @return [void]
    def tag(name)
      tags = @data[TAGS].is_a?(Array) ? @data[TAGS] : [@data[TAGS]].compact
      set(TAGS, tags + [name.to_s]) unless tags.include?(name.to_s)
      nil
    end

    # @return [Boolean]
    def cancel = @cancelled = true

    # @return [Boolean]
    def uncancel = @cancelled = false

    # @return [Boolean]
    def cancelled? = @cancelled == true

    # @return [Event]
    def clone = Event.allocate.attach(to_wire, nil, false)
    alias dup clone

    # @return [Timestamp, nil]
    def timestamp = get(TIMESTAMP)

    # @param value [Timestamp]
    def timestamp=(value)
      set(TIMESTAMP, value)
    end

    # @param other [Event] whose fields replace this event's
    # @return [Event]
    def overwrite(other)
      (@data.keys - [METADATA]).each { |name| remove(name) }
      other.to_hash.each { |name, value| set(name, value) }
      self
    end

    # @param template [String] with %{field} and %{+date} placeholders
    # @return [String]
    def sprintf(template)
      template.to_s.gsub(/%\{\{[^}]*\}\}|%\{[^}]*\}/) do |placeholder|
        reference = placeholder[2..-2]
        is_date = reference.start_with?("+", "{")
        value = get(is_date ? TIMESTAMP : reference)
        next value || placeholder if !is_date && (value.nil? || value.is_a?(String) || value.is_a?(Integer))

        Datastash.server.format_placeholder(is_date ? placeholder : "%{#{TIMESTAMP}}", Wire.import(value))
      end
    end

    # @return [Hash{String => Object}] a copy of the fields
    def to_hash = @data.except(METADATA).transform_values! { |data| @shares_strings && String === data ? data : Wire.export(data) }

    # @return [Hash{String => Object}]
    def to_hash_with_metadata = @data[METADATA].empty? ? to_hash : Wire.export(@data)

    # @return [String]
    def to_json(*arguments) = to_hash.to_json(*arguments)

    # @return [String]
    def to_s = "#{timestamp} #{sprintf("%{host} %{message}")}"

    # @return [String] no field, since error messages quote it
    def inspect = "#<LogStash::Event>"

    private

    # @param data [Object] the @timestamp given to new
    # @return [Timestamp]
    def parse_timestamp(data)
      data.nil? ? Timestamp.now : Timestamp.coerce(Wire.export(data)) || raise(TimestampParserError)
    rescue TimestampParserError
      @data["_@timestamp"] = data
      tag("_timestampparsefailure")
      Timestamp.now
    end

    # @param name [String]
    # @param value [Object]
    # @return [void]
    def check_top_level(name, value)
      if name == TIMESTAMP && !value.is_a?(Timestamp) && !value.is_a?(Time)
        raise TypeError, "wrong argument type #{value.class} (expected LogStash::Timestamp)"
      end
      raise TypeError, "wrong argument type #{value.class} (expected Hash)" if name == METADATA && !value.is_a?(Hash)
    end

    # @param parent [Object]
    # @param name [String] a key or an index
    # @return [Boolean]
    def child?(parent, name)
      return parent.key?(name) if parent.is_a?(Hash)

      parent.is_a?(Array) && name.match?(/\A[-+]?\d+\z/) && (-parent.size...parent.size).cover?(name.to_i)
    end

    # @param parent [Object]
    # @param name [String]
    # @return [Object]
    def find_child(parent, name) = parent.is_a?(Hash) ? parent[name] : (parent[name.to_i] if child?(parent, name))

    # @param names [Array<String>]
    # @return [Object] what holds the last of names
    def find_parent(names)
      parent = @data
      (names.size - 1).times { |index| parent = find_child(parent, names[index]) }
      parent
    end

    # Creates missing and null parents as hashes.
    # @param names [Array<String>]
    # @param data [Object]
    # @return [void]
    def store_nested(names, data)
      parent = @data
      (names.size - 1).times do |index|
        child = find_child(parent, names[index])
        if child.nil?
          child = store_child(parent, names, index, {})
          @changes&.push(Wire::SET, names[0..index], {})
        end
        parent = child
      end
      store_child(parent, names, names.size - 1, data)
    end

    # @param parent [Object]
    # @param names [Array<String>]
    # @param index [Integer] of the child's name
    # @param data [Object]
    # @return [Object] data
    def store_child(parent, names, index, data)
      name = names[index]
      return parent[name] = data if parent.is_a?(Hash) && !parent.key?(Wire::MARKER)
      if child?(parent, name) || parent.is_a?(Array) && name.match?(/\A\d+\z/) && name.to_i - parent.size < MAX_PADDING
        return parent[name.to_i] = data
      end

      raise TypeError, "cannot set [#{names.join("][")}], because [#{names.take(index).join("][")}] is not a hash"
    end

    # @param data [Object]
    # @param string [String] compared by identity
    # @param names [Array<String>] the path of data
    # @return [void]
    def record_changed_string(data, string, names)
      case data
      when Hash then data.each { |name, item| record_changed_string(item, string, [*names, name]) }
      when Array then data.each_with_index { |item, index| record_changed_string(item, string, [*names, index.to_s]) }
      else @changes.push(Wire::SET, names, Wire.import(string)) if data.equal?(string)
      end
    end
  end
end
