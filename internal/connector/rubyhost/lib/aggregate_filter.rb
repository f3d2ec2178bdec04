# frozen_string_literal: true

module Datastash
  # One task's map; the code gets it as map_meta. The clock offsets are system time less event time.
  Task = Struct.new(:task_id, :map, :creation_timestamp, :lastevent_timestamp, :timeout, :inactivity_timeout,
                    :creation_clock_offset, :lastevent_clock_offset)

  # Runs the code of an aggregate filter on the maps that all filters with its task_id share.
  class AggregateFilter
    DEFAULT_TIMEOUT = 1800
    FILE_VERSION = 1
    # The tasks by task_id pattern, and then by id, oldest first.
    TASKS = {}
    # The filter whose timeout options apply to each task_id pattern.
    OWNERS = {}

    # @param options [Hash{String => Object}]
    def initialize(options)
      @options = options
      @pattern = options["task_id"]
      @tasks = TASKS[@pattern] ||= {}
      OWNERS[@pattern] = self if options["has_timeout_options"] || !OWNERS.key?(@pattern)
      context = Context.new
      @code = context.compile_lambda("event, map, map_meta, &new_event_block", options["code"], "code")
      @timeout_code = context.compile_lambda("event", options["timeout_code"], "timeout_code") if options["timeout_code"]
      @emit = Datastash.server.method(:emit).to_proc
      @pushes = options["push_previous_map_as_event"] || options["push_map_as_event_on_timeout"]
      # Ended tasks whose events are not yet emitted.
      @ended = []
      @next_expiry_check = Time.now
      @maps_path = options["aggregate_maps_path"]
      load_maps if @maps_path && File.exist?(@maps_path)
    end

    # @param event [LogStash::Event]
    # @param task_id [String]
    # @return [void]
    def call(event, task_id)
      now = Time.now
      owner = OWNERS[@pattern]
      time = owner.read_event_time(event) || now
      owner.expire_for_event(task_id, time, now)
      task = find_task(task_id, time, now)
      task ? run_code(event, task, time, now) : Datastash.server.skip
      # Not reached if the code raises, so that a rejected row takes no map with it.
      emit_ended_tasks
    end

    # @param is_final [Boolean]
    # @yieldparam emission [Proc] emits one task
    # @return [void]
    def flush(is_final)
      end_expired_tasks(Time.now) if OWNERS[@pattern].equal?(self)
      yield -> { emit_task(@ended.shift) } until @ended.empty?
      return unless is_final

      is_saved = Datastash.server.saves_maps && !@options["push_previous_map_as_event"]
      yield -> { emit_task(@tasks.shift[1], "_aggregatefinalflush") } while @pushes && !is_saved && !@tasks.empty?
    end

    # Replaces the file of aggregate_maps_path, if this filter has that option.
    # @return [void]
    def save_maps
      return unless @maps_path

      tasks = TASKS.transform_values { |by_id| by_id.values.map(&:to_a) }
      return FileUtils.rm_f(@maps_path) if tasks.values.all?(&:empty?)

      File.open("#{@maps_path}.tmp", "wb", 0o600) do |file|
        Marshal.dump({ version: FILE_VERSION, tasks: tasks }, file)
        file.fsync
      end
      File.rename("#{@maps_path}.tmp", @maps_path)
    end

    protected

    # @return [Numeric] seconds
    def timeout = @options["timeout"] || DEFAULT_TIMEOUT

    # @return [Numeric] seconds
    def inactivity_timeout = @options["inactivity_timeout"] || timeout

    # @param event [LogStash::Event]
    # @return [Time, nil] the value of timeout_timestamp_field
    def read_event_time(event)
      field = @options["timeout_timestamp_field"]
      value = event.get(field) if field
      value.time if value.is_a?(LogStash::Timestamp)
    end

    # Ends the event's task if it has expired, and other tasks if no flush does that.
    # @param task_id [String]
    # @param time [Time] of the event
    # @param now [Time]
    # @return [void]
    def expire_for_event(task_id, time, now)
      task = @tasks[task_id]
      end_task(task) if task && expired?(task, time, time)
      end_expired_tasks(now) if !@pushes && now >= @next_expiry_check
    end

    private

    # @param task_id [String]
    # @param time [Time]
    # @param now [Time]
    # @return [Task, nil] nil if map_action excludes the event
    def find_task(task_id, time, now)
      task = @tasks[task_id]
      return if @options["map_action"] == (task ? "create" : "update")
      return task if task

      end_task(@tasks.first[1]) if @options["push_previous_map_as_event"] && !@tasks.empty?
      warn_of_task_count
      owner = OWNERS[@pattern]
      @tasks[task_id] = Task.new(task_id, {}, time, time, owner.timeout, owner.inactivity_timeout, now - time)
    end

    # @param event [LogStash::Event]
    # @param task [Task]
    # @param time [Time]
    # @param now [Time]
    # @return [void]
    def run_code(event, task, time, now)
      task.lastevent_timestamp = time
      task.lastevent_clock_offset = now - time
      @code.call(event, task.map, task, &@emit)
    ensure
      @tasks.delete(task.task_id) if @options["end_of_task"]
    end

    # @return [void]
    def warn_of_task_count
      threshold = @options["map_count_warning_threshold"]
      return if @has_warned || threshold.zero? || @tasks.size < threshold

      @has_warned = true
      Logger.new.warn("task_id #{@pattern} has over #{threshold} maps in memory; end tasks sooner, or raise map_count_warning_threshold")
    end

    # @param task [Task]
    # @param time [Time] compared with the task's creation
    # @param activity_time [Time] compared with its last event
    # @return [Boolean]
    def expired?(task, time, activity_time)
      time - task.creation_timestamp > task.timeout || activity_time - task.lastevent_timestamp > task.inactivity_timeout
    end

    # @param now [Time]
    # @return [void]
    def end_expired_tasks(now)
      @next_expiry_check = now + 1
      expired = @tasks.values.select { |task| expired?(task, now - task.creation_clock_offset, now - task.lastevent_clock_offset) }
      expired.each { |task| end_task(task) }
    end

    # @param task [Task]
    # @return [void]
    def end_task(task)
      @tasks.delete(task.task_id)
      @ended << task if @pushes
    end

    # @return [void]
    def emit_ended_tasks
      until @ended.empty?
        emit_task(@ended.first)
        @ended.shift
      end
    rescue TypeError, EncodingError, ArgumentError
      nil # a map that cannot become an event stays, and the next flush reports it
    end

    # @param task [Task]
    # @param final_tag [String, nil]
    # @return [void]
    def emit_task(task, final_tag = nil)
      event = LogStash::Event.new(task.map)
      event.set(@options["timeout_task_id_field"], task.task_id) if @options["timeout_task_id_field"]
      @options["timeout_tags"]&.each { |tag| event.tag(event.sprintf(tag)) }
      begin
        @timeout_code&.call(event)
      rescue StandardError, ScriptError => e
        Logger.new.warn("timeout_code raised #{Datastash.server.describe_origin(e)}")
        event.tag("_aggregateexception")
      end
      event.tag(final_tag) if final_tag
      Datastash.server.emit(event)
    end

    # @return [void]
    def load_maps
      stored = Marshal.load(File.binread(@maps_path))
      raise TypeError, "its version is not #{FILE_VERSION}" unless stored.is_a?(Hash) && stored[:version] == FILE_VERSION

      stored[:tasks].each do |pattern, tasks|
        tasks.each { |members| (TASKS[pattern] ||= {})[members[0]] = Task.new(*members) }
      end
    rescue TypeError, ArgumentError, EOFError => e
      raise ArgumentError, "cannot read aggregate_maps_path #{@maps_path}: #{e.message}; move the file away to start without its maps"
    end
  end
end
