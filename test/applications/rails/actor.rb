# frozen_string_literal: true

# The guide's way to name the actor.

require_relative 'blog'

def with_actor(actor, context)
  sql = "SELECT set_config('relata.actor', ?, true), set_config('relata.context', ?, true)"
  ActiveRecord::Base.transaction do
    ActiveRecord::Base.connection.execute(ActiveRecord::Base.sanitize_sql([sql, actor.to_s, context.to_json]))
    yield
  end
end

with_actor("ada o'neil", path: '/edit') { Post.find(1).update!(words: 1) }
Post.find(1).update!(words: 2)
