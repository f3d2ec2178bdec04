# frozen_string_literal: true

# Logstash has loaded these, so configs use them without require.
require "set"
{ Base64: "base64", BigDecimal: "bigdecimal", CGI: "cgi", CSV: "csv", Digest: "digest", FileUtils: "fileutils", IPAddr: "ipaddr",
  OpenSSL: "openssl", SecureRandom: "securerandom", Socket: "socket", StringIO: "stringio", URI: "uri", YAML: "yaml",
  Zlib: "zlib" }.each { |name, feature| Object.autoload(name, feature) unless Object.const_defined?(name) }
$LOADED_FEATURES.concat(%w[event json timestamp namespace].map { |name| "logstash/#{name}.rb" })

module LogStash
  module Json
    ParserError = JSON::ParserError

    # @param text [String]
    # @return [Object]
    def self.load(text, _options = {}) = JSON.parse(text)

    # @param value [Object]
    # @return [String]
    def self.dump(value, _options = {}) = JSON.generate(value)
  end
end

module Datastash
  # Passes messages to datastash's log.
  class Logger
    # @!method trace, debug, info, warn, error, fatal(message, details = nil)
    #   @return [void]
    # @!method trace?, debug?, info?, warn?, error?, fatal?
    #   @return [Boolean]
    { trace: -8, debug: -4, info: 0, warn: 4, error: 8, fatal: 8 }.each do |name, level|
      define_method(:"#{name}?") { level >= Datastash.server.log_level }
      define_method(name) do |message = nil, details = nil, &block|
        Datastash.server.log(level, [message || block&.call, details].compact.join(" ")) if level >= Datastash.server.log_level
      end
    end
  end

  # The self of a filter's code, which holds its @variables.
  class Context
    # @return [Logger]
    attr_reader :logger

    def initialize
      @logger = Logger.new
    end

    # @return [String] no variable, since error messages quote it
    def inspect = "#<filter>"
  end

  # The self of a script file.
  class ScriptContext < Context
    # @param _params [Hash{String => Object}]
    # @return [void]
    def register(_params) = nil

    # A script's inline tests are not run.
    # @param _name [String]
    # @return [void]
    def test(_name) = nil
  end

  # Runs the code option.
  class InlineFilter
    # @param options [Hash{String => Object}]
    def initialize(options)
      context = Context.new
      context.create_binding.eval(options["init"], "init") if options["init"]
      @code = context.compile_lambda("event, &new_event_block", options["code"], "code")
      @emit = Datastash.server.method(:emit).to_proc
    end

    # @param event [LogStash::Event]
    # @param _task_id [nil]
    # @return [void]
    def call(event, _task_id) = @code.call(event, &@emit)
  end

  # Runs the file of the path option.
  class ScriptFilter
    # @param options [Hash{String => Object}]
    def initialize(options)
      @context = ScriptContext.new
      @context.create_binding.eval(options["init"], "init") if options["init"]
      @context.load_script(options["script"], options["path"])
      @context.register(options["script_params"])
    end

    # @param event [LogStash::Event]
    # @param _task_id [nil]
    # @return [void]
    def call(event, _task_id)
      events = @context.filter(event)
      raise TypeError, "filter returned a #{events.class}; return an array of events, such as [event]" unless events.is_a?(Array)

      events.each { |other| Datastash.server.emit(other) unless other.equal?(event) }
      event.cancel unless events.include?(event)
    end
  end
end

# Reopened outside the module, so that the code's constants do not resolve to Datastash::Logger and the like.
class Datastash::Context
  # @return [Binding] without local variables
  def create_binding = binding

  # @param parameters [String]
  # @param code [String]
  # @param option [String] the file name in backtraces
  # @return [Proc]
  def compile_lambda(parameters, code, option) = create_binding.eval("lambda { |#{parameters}|\n#{code}\n}", option, 0)

  # @param _source [String]
  # @param _path [String]
  # @return [void]
  def load_script(_source, _path) = instance_eval(_source, _path)
end
