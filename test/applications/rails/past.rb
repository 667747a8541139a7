# frozen_string_literal: true

# The manual's way to read the past.

require_relative 'blog'

before = Post.connection.select_value('SELECT relata.wait_stable()')
Post.update_all(words: 950)

puts Post.where('relata.as_of_system(posts, ?)', before).find(1).words
puts Post.find(1).words
