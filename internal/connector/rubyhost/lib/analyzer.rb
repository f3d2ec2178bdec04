# frozen_string_literal: true

require "json"
require "ripper"

module Datastash
  # A parser that keeps the first syntax error and its position.
  class Parser < Ripper::SexpBuilderPP
    # @return [Array(String, Integer, Integer), nil] the message, line and byte column
    attr_reader :first_error

    # @param message [String]
    # @return [void]
    def on_parse_error(message)
      @first_error ||= [message, lineno || 1, column || 0]
    end
    alias compile_error on_parse_error
  end

  # Finds, without running it, what a filter's code may do to an event and to
  # shared variables. Whatever it cannot prove is assumed to happen.
  class Analyzer
    MUTATOR = /\A(\w+!|\w+=|<<|replace|concat|insert|prepend|append|clear|push|pop|shift|unshift|store|update|fill|add\??|
                  delete|delete_at|delete_if|keep_if|force_encoding|setbyte|bytesplice|send|public_send|__send__|method)\z/x
    REFLECTION = %w[binding eval instance_eval class_eval module_eval instance_exec ObjectSpace TracePoint
                    instance_variable_get instance_variable_set class_variable_get class_variable_set].freeze
    JAVA_METHODS = %w[java_import include_package java_alias java_send java_method java_class to_java import].freeze
    JAVA_PACKAGES = %w[java javax org com].freeze
    LITERAL_NODES = %i[string_literal string_content regexp_literal symbol_literal symbol dyna_symbol array hash assoclist_from_args
                       assoc_new unary dot2 dot3 @tstring_content @regexp_end @int @float @label @ident @kw var_ref].freeze

    Problem = Class.new(StandardError) do
      # @return [Hash{Symbol => String, Integer}]
      attr_accessor :location
    end

    # @return [Hash{Symbol => Array<String>, Boolean}] the JSON of rubyhost.usage
    attr_reader :usage

    def initialize
      @usage = { reads: [], templates: [], assigns: [], converts: [], removes: [] }
      @constants = []
      @has_mutator = @uses_variable = @has_computed_variable = false
    end

    # @param sources [Array<Hash{String => String}>] each with option, text and, if it runs for each event, parameters
    # @return [void]
    def analyze(sources)
      sources.each do |source|
        @option = source["option"]
        @line_offset = source["parameters"] ? 1 : 0
        @event_name = "event"
        text = source["parameters"] ? "lambda { |#{source["parameters"]}|\n#{source["text"]}\n}" : source["text"]
        tree = parse(text)
        tree = prepare_script(tree) if @option == "path"
        visit(tree, !source["parameters"].nil?)
      end
      @usage[:is_stateful] = true if @uses_variable && (@has_mutator || @has_computed_variable)
      @usage[:has_mutator] ||= @has_mutator
      return unless @has_mutator

      # A string that get returns is the event's own.
      @usage[:assigns] |= @usage[:reads]
      @usage[:assigns_any] = true if @usage[:reads_any]
    end

    private

    # @param message [String]
    # @param position [Array(Integer, Integer)]
    # @param hint [String]
    # @raise [Problem]
    def report(message, position, hint = "")
      problem = Problem.new(message)
      problem.location = { option: @option, line: [position[0] - @line_offset, 1].max, column: [position[1], 0].max, hint: hint }
      raise problem
    end

    # @param text [String]
    # @return [Array] the syntax tree
    def parse(text)
      parser = Parser.new(text)
      tree = parser.parse
      message, *position = parser.first_error
      report("Ruby #{message.start_with?("syntax error") ? "" : "syntax error, "}#{message}", position) if message
      RubyVM::InstructionSequence.compile(text, "source") # finds the rest, such as an invalid break
      tree
    rescue SyntaxError => e
      report("Ruby syntax error, #{e.message.lines.first.sub(/\Asource:\d+: /, "").chomp}", [e.message[/source:(\d+)/, 1].to_i, 0])
    end

    # Drops a script's tests, and the uses of the event that only return it.
    # @param tree [Array]
    # @return [Array] the statements to visit
    def prepare_script(tree)
      statements = tree[1].reject { |node| node[0] == :method_add_block && node[1][0] == :command && node[1][1][1] == "test" }
      definitions = statements.select { |node| node[0] == :def && node[1][1] == "filter" }
      parameters = definitions.last&.at(2)
      parameters = parameters[1] if parameters && parameters[0] == :paren
      name = parameters&.dig(1, 0, 1)
      report("the script does not define filter(event)", [1, 0], "write def filter(event) ... [event] end") unless name.is_a?(String)
      @event_name = name
      body = definitions.last[3][1]
      body.pop if body.is_a?(Array) && event_array?(body.last)
      @is_script = true
      statements
    end

    # @param node [Array, nil]
    # @return [Boolean] whether node is the event variable
    def event?(node) = node.is_a?(Array) && %i[var_ref vcall var_field].include?(node[0]) && node.dig(1, 1) == @event_name

    # @param node [Array, nil]
    # @return [Boolean] whether node is [event]
    def event_array?(node) = node.is_a?(Array) && node[0] == :array && node[1]&.size == 1 && event?(node[1][0])

    # @param node [Array, nil]
    # @return [Array(Array, String, Array<Array>), nil] the receiver, method name and arguments of a call
    def split_call(node)
      return unless node.is_a?(Array)

      call, arguments = node[0] == :method_add_arg ? node[1, 2] : [node, node[4]]
      return unless %i[call command_call].include?(call[0]) && call[3].is_a?(Array)

      arguments = arguments[1] if arguments && arguments[0] == :arg_paren
      arguments = arguments[1] if arguments && arguments[0] == :args_add_block && !arguments[2]
      [call[1], call[3][1], arguments || []]
    end

    # @param node [Object] a node, a list of nodes or a leaf
    # @param is_per_event [Boolean] false for code that runs only at start-up
    # @return [void]
    def visit(node, is_per_event)
      return unless node.is_a?(Array)

      receiver, name, arguments = split_call(node)
      if event?(receiver)
        record_event_call(name, arguments)
        return visit(arguments, is_per_event)
      end
      case node[0]
      when :blockarg then return
      when :def then is_per_event ||= node[1][1] != "register"
      when :defs, :lambda, :brace_block, :do_block then is_per_event = true
      when :return then return if @is_script && event_array?(node.dig(1, 1, 0)) && node[1][1].size == 1
      when :assign, :opassign then record_assignment(node[1], node.last) unless is_per_event
      when :class, :module then record_assignment([:var_field, node[1].last], node)
      when :binary then @has_mutator ||= is_per_event && node[2] == :<<
      when :massign then @has_computed_variable ||= !is_per_event
      end
      refuse_java(node, receiver)
      @usage[:may_call_out] = true if may_call_out?(node)
      # A required file may define objects with state.
      @usage[:is_stateful] = true if node[0] == :@ident && node[1] == "require_relative"
      record_escape if event?(node) || node[0] == :zsuper || node[0] == :assoc_new && node[2].nil?
      record_token(node[0], node[1]) if is_per_event
      node.each { |child| visit(child, is_per_event) }
    end

    # @param node [Array]
    # @return [Boolean] whether node may reach a file, the clock or a random number
    def may_call_out?(node)
      case node[0]
      when :@const, :@ivar, :@gvar, :xstring_literal then true
      when :fcall, :vcall, :command then node[1][1] != "lambda"
      when :@ident then %w[sample shuffle shuffle! class send __send__ method display].include?(node[1])
      end
    end

    # @param node [Array]
    # @param receiver [Array, nil] of node, if that is a call
    # @return [void]
    def refuse_java(node, receiver)
      token = if receiver && receiver[0] == :vcall && JAVA_PACKAGES.include?(receiver[1][1]) then receiver[1]
              elsif %i[command fcall].include?(node[0]) && JAVA_METHODS.include?(node[1][1]) then node[1]
              elsif node[0] == :@ident && (JAVA_METHODS - ["import"]).include?(node[1]) then node
              elsif node[0] == :@const && node[1] == "Java" then node
              elsif node[0] == :command && node[1][1] == "require" && read_literal(node.dig(2, 1, 0))&.match?(/\Ajava\z|\.jar\z/)
                node.dig(2, 1, 0, 1, 1)
              end
      report("#{token[1]} needs Java, but this code runs on CRuby", token[2], "use Ruby's standard library or a gem instead") if token
    end

    # @param target [Array]
    # @param value [Array]
    # @return [void]
    def record_assignment(target, value)
      kind, name = target[1]
      return unless %i[@ivar @cvar @gvar @const].include?(kind) || target[0] != :var_field

      @constants << name if kind == :@const
      @has_computed_variable ||= !literal?(value)
    end

    # @param node [Object]
    # @return [Boolean] whether node gives plain data, which only a mutator can change
    def literal?(node)
      return true unless node.is_a?(Array)

      receiver, name, = split_call(node)
      return literal?(receiver) if %w[freeze to_i to_f to_s].include?(name)
      return node[1][0] == :var_ref if node[0] == :aref && @is_script # params["name"]
      return node[1][0] == :@kw if node[0] == :var_ref

      (!node[0].is_a?(Symbol) || LITERAL_NODES.include?(node[0])) && node.all? { |child| literal?(child) }
    end

    # @param kind [Object] the first element of a node in code that runs for each event
    # @param value [Object] its second element
    # @return [void]
    def record_token(kind, value)
      case kind
      when :aref_field, :field then @has_mutator = true
      when :var_field then @usage[:is_stateful] = true if value && %i[@ivar @cvar @gvar].include?(value[0])
      when :@ivar then @uses_variable ||= value != "@logger"
      when :@cvar, :@gvar
        @usage[:is_stateful] = @usage[:shares_state] = true if value.match?(/\A(@@|\$(?!stdout|stderr|stdin)[[:alpha:]])/)
      when :@ident, :@const, :@op
        @has_mutator ||= MUTATOR.match?(value)
        @uses_variable ||= @constants.include?(value)
        @usage[:is_stateful] = true if REFLECTION.include?(value)
        record_escape if REFLECTION.include?(value) || value == "new_event_block"
      end
    end

    # Records that code which the analysis cannot follow may get the event.
    # @return [void]
    def record_escape
      @usage[:reads_any] = @usage[:assigns_any] = @usage[:removes_any] = @usage[:has_mutator] = true
    end

    # @param name [String] a method of LogStash::Event
    # @param arguments [Array<Array>]
    # @return [void]
    def record_event_call(name, arguments)
      literal = read_literal(arguments[0])
      field = literal || read_parent_field(arguments[0])
      case name
      when "cancel", "uncancel", "cancelled?" then nil
      when "get", "include?" then record_field(:reads, field)
      when "set"
        record_field(literal && numeric?(arguments[1]) ? :converts : :assigns, field)
        record_field(:reads, field) unless literal
      when "remove" then record_field(:removes, literal)
      when "tag" then record_field(:reads, "tags")
      when "timestamp" then record_field(:reads, "@timestamp")
      when "sprintf" then literal ? @usage[:templates] << literal : record_field(:reads, nil)
      when "to_hash", "to_hash_with_metadata", "to_json", "to_s" then record_field(:reads, nil)
      else record_escape
      end
    end

    # @param list [Symbol]
    # @param field [String, nil] nil if the code computes it
    # @return [void]
    def record_field(list, field)
      return @usage[list] |= [field] if field

      @usage[:reads_any] = @usage[:"#{list}_any"] = true
    end

    # @param node [Object]
    # @return [Array<Array>] the parts of a string literal; empty for any other node
    def get_string_parts(node) = node.is_a?(Array) && node[0] == :string_literal ? node[1].drop(1) : []

    # @param node [Object]
    # @return [String, nil] the text of a string without interpolation or escapes
    def read_literal(node)
      parts = get_string_parts(node)
      parts[0][1] if parts.size == 1 && parts[0][0] == :@tstring_content && !parts[0][1].include?("\\")
    end

    # @param node [Object]
    # @return [String, nil] [parent] for a string that starts with [parent][
    def read_parent_field(node)
      kind, text = get_string_parts(node).first
      text[/\A\[[^\[\]\\]+\](?=\[)/] if kind == :@tstring_content
    end

    # @param node [Object]
    # @return [Boolean] whether node converts a whole field to a number, or scales one, which masks nothing
    def numeric?(node)
      return false unless node.is_a?(Array)
      return numeric?(node.dig(1, 0)) if node[0] == :paren && node[1].is_a?(Array) && node[1].size == 1
      return %i[* /].include?(node[2]) && (numeric?(node[1]) || numeric?(node[3])) if node[0] == :binary

      receiver, name, = split_call(node)
      source, source_method, = split_call(receiver)
      %w[to_i to_f].include?(name) && event?(source) && source_method == "get"
    end
  end
end

$VERBOSE = nil
analyzer = Datastash::Analyzer.new
begin
  analyzer.analyze(JSON.parse(DATASTASH_INPUT.read.force_encoding(Encoding::UTF_8)))
  puts JSON.generate(usage: analyzer.usage)
rescue Datastash::Analyzer::Problem => e
  puts JSON.generate(problem: e.location.merge(message: e.message.scrub))
end
