# frozen_string_literal: true

module Datastash
  class << self
    # @return [Server]
    attr_accessor :server
  end

  # Raised in code that exceeds code_timeout. It is no StandardError, so a plain rescue misses it.
  class CodeTimeout < Exception; end

  # Answers datastash's requests, one line of JSON each; process.go describes them.
  class Server
    FILTER_CLASSES = { "inline" => InlineFilter, "script" => ScriptFilter, "aggregate" => AggregateFilter }.freeze
    WATCHDOG_INTERVAL = 0.2

    # @return [Integer] as in Go's log/slog
    attr_reader :log_level

    # @return [Boolean] whether a filter has aggregate_maps_path
    attr_reader :saves_maps

    # Takes the standard streams, so that the code's puts goes to standard error.
    def initialize
      @input = DATASTASH_INPUT
      @output = $stdout.dup.binmode
      @output.sync = true
      $stdin.reopen(File::NULL)
      $stdout.reopen($stderr)
      $stdout.sync = true
      @output_lock = Mutex.new
      @results = []
      @emitted = []
      @call_count = 0
    end

    # @return [void]
    def serve
      # datastash still delivers events after these signals, and ends this process by closing its input.
      %w[INT TERM].each { |signal| trap(signal) {} }
      start_watchdog
      while (request = read_message)
        handle(*request)
      end
    end

    # @param event [LogStash::Event] follows the current event
    # @return [void]
    def emit(event)
      raise TypeError, "expected a LogStash::Event, not a #{event.class}" unless event.is_a?(LogStash::Event)

      @emitted << event
      nil
    end

    # Keeps the common options from applying to the current event.
    # @return [void]
    def skip = @result.push(Wire::SKIP, nil, nil)

    # @param level [Integer]
    # @param message [String]
    # @return [void]
    def log(level, message)
      @result&.push(Wire::LOG, level, Wire.scrub(message))
      nil
    end

    # Has datastash format a value, so that dates and numbers match %{} elsewhere in a config.
    # @param placeholder [String] a date pattern, or a reference to @timestamp
    # @param data [Object] the value of that field
    # @return [String]
    def format_placeholder(placeholder, data)
      text, error = Thread.handle_interrupt(CodeTimeout => :never) do
        write_message { ["format", [placeholder, data]] }
        read_message
      end
      text or raise ArgumentError, error
    end

    # @param error [Exception]
    # @return [String] its class, and the innermost line of the user's code
    def describe_origin(error)
      location = error.backtrace_locations&.find { |frame| @source_names.include?(frame.path) }
      location ? "#{error.class} at line #{location.lineno} of #{location.path}" : error.class.to_s
    end

    private

    # @return [Array, nil] nil at the end of the input
    def read_message
      line = @input.gets("\n")
      line && JSON.parse(line.force_encoding(Encoding::UTF_8), max_nesting: false)
    end

    # @yieldreturn [Array] the message, built under the lock so that results stay in order
    # @return [void]
    def write_message
      @output_lock.synchronize { @output.write(JSON.generate(yield, max_nesting: false), "\n") }
    end

    # @param kind [String] "partial" or "done"
    # @return [void]
    def write_results(kind) = write_message { [kind, @results.shift(@results.size)] }

    # @param command [String]
    # @param index [Integer] of a filter; for "load", the log level
    # @param argument [Array<Hash>, Boolean]
    # @param task_ids [Array<String>, nil]
    # @return [void]
    def handle(command, index, argument, task_ids = nil)
      case command
      when "load" then load_filters(index, argument)
      when "filter" then filter_events(index, argument, task_ids)
      when "flush" then flush_filter(index, argument)
      end
      write_results("done")
    end

    # @param log_level [Integer]
    # @param definitions [Array<Hash{String => Object}>]
    # @return [void]
    def load_filters(log_level, definitions)
      @log_level = log_level
      @definitions = definitions
      @timeouts = definitions.map { |options| options["code_timeout"] }
      @source_names = %w[code init timeout_code] + definitions.filter_map { |options| options["path"] }
      @saves_maps = definitions.any? { |options| options["aggregate_maps_path"] }
      @unflushed = definitions.each_index.select { |index| definitions[index]["is_flushed"] }
      @filters = []
      definitions.each { |options| record_result(nil) { @filters << FILTER_CLASSES[options["kind"]].new(options) } }
    end

    # @param index [Integer]
    # @param events [Array<Hash{String => Object}>]
    # @param task_ids [Array<String>, nil]
    # @return [void]
    def filter_events(index, events, task_ids)
      filter = @filters[index]
      timeout = @timeouts[index]
      shares_strings = !@definitions[index]["has_mutator"]
      events.each do |data|
        record_result(timeout) do
          event = LogStash::Event.allocate.attach(data, @result, shares_strings)
          begin
            filter.call(event, task_ids&.shift)
          ensure
            event.detach
          end
          @result.push(Wire::CANCEL, nil, nil) if event.cancelled?
        end
      end
    end

    # @param index [Integer]
    # @param is_final [Boolean]
    # @return [void]
    def flush_filter(index, is_final)
      @filters[index].flush(is_final) { |emission| record_result(@timeouts[index], &emission) }
      return unless is_final

      @unflushed.delete(index)
      record_result(nil) { @filters.grep(AggregateFilter).each(&:save_maps) } if @unflushed.empty?
    end

    # Runs the block, and adds one result with what it did or raised.
    # @param timeout [Numeric, nil] seconds
    # @return [void]
    def record_result(timeout)
      result = @result = []
      begin
        @call_count += 1
        @timeout = timeout
        yield
        @timeout = nil
        add_emitted unless @emitted.empty?
      rescue Exception => e # as in Logstash, this includes SystemExit and ScriptError
        @timeout = nil
        @emitted.clear
        result.push(e.is_a?(CodeTimeout) ? Wire::TIME_OUT : Wire::FAIL, Wire.scrub(describe_origin(e)), Wire.scrub(e.message))
      end
      Wire::EXPORTED.clear unless Wire::EXPORTED.empty?
      @results << result
    end

    # @return [void]
    def add_emitted
      @result.concat(@emitted.reject(&:cancelled?).flat_map { |event| [Wire::EMIT, nil, event.to_wire] })
      @emitted.clear
    end

    # The watchdog sends the results of a slow batch, interrupts code that exceeds
    # its timeout, and ends the process if datastash is gone.
    # @return [void]
    def start_watchdog
      parent_id = Process.ppid
      Thread.new do
        call_count = started = nil
        loop do
          sleep WATCHDOG_INTERVAL
          exit!(1) if Process.ppid != parent_id
          write_results("partial") unless @results.empty?
          now = Process.clock_gettime(Process::CLOCK_MONOTONIC)
          started = now if call_count != @call_count
          call_count = @call_count
          next unless @timeout && now - started >= @timeout

          message = "the code exceeded code_timeout (#{@timeout} s)"
          @timeout = nil
          Thread.main.raise(CodeTimeout, message)
        end
      end.abort_on_exception = true
    end
  end
end

RubyVM::YJIT.enable if defined?(RubyVM::YJIT.enable)
Datastash.server = Datastash::Server.new
Datastash.server.serve
