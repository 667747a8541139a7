# frozen_string_literal: true

# What Rails' tasks do: "migrate [VERSION]", "dump" for schema.rb, and "load FILE".

require_relative 'blog'

task, argument = ARGV
case task
when 'migrate' then ActiveRecord::Base.connection.migration_context.migrate(argument&.to_i)
when 'dump' then ActiveRecord::SchemaDumper.dump
when 'load' then load argument
else abort "unknown task #{task}"
end
