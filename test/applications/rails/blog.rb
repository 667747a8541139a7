# frozen_string_literal: true

# Nothing here is for relata.  libpq's variables say where the server is.

require 'active_record'

# As any pool in transaction mode requires.
direct = !ENV.key?('POOLED')
ActiveRecord::Base.establish_connection(
  adapter: 'postgresql', prepared_statements: direct, advisory_locks: direct
)

# Writes posts.
class Writer < ActiveRecord::Base
  has_many :posts, dependent: :destroy
end

# Has an optimistic lock, and keeps its writer's count.
class Post < ActiveRecord::Base
  belongs_to :writer, counter_cache: true
  has_and_belongs_to_many :labels
end

# Is joined to posts by a table with no key.
class Label < ActiveRecord::Base
  has_and_belongs_to_many :posts
end
