# frozen_string_literal: true

require 'minitest/autorun'
require_relative 'blog'

# Active Record makes its attributes from the table's columns, and reads with "SELECT *".
class BlogTest < Minitest::Test
  def setup
    ActiveRecord::Base.connection.truncate_tables(*ActiveRecord::Base.connection.tables)
    @writer = Writer.create!(id: 7, name: 'Cy')
    @post = @writer.posts.create!(title: 'Tides', words: 300)
  end

  def test_to_json
    assert_equal '{"id":7,"name":"Cy","posts_count":1}', Writer.find(7).to_json
  end

  def test_dup
    Post.find(@post.id).dup.save!
    assert_equal %w[Tides Tides], @writer.reload.posts.map(&:title)
    assert_equal 2, @writer.posts_count
  end

  def test_optimistic_lock
    Post.find(@post.id).update!(words: 400)
    assert_raises(ActiveRecord::StaleObjectError) { @post.update!(words: 500) }
  end

  def test_join_table_with_equal_rows
    label = Label.create!(name: 'sea')
    @post.labels << label << label
    assert_equal 2, label.posts.count
    assert_equal [label], Label.joins(:posts).distinct.to_a
    @writer.destroy!
    assert_equal 0, label.posts.count
  end

  def test_upsert_of_whole_rows
    Writer.upsert_all(Writer.all.map { |writer| writer.attributes.merge('name' => 'Cyd') })
    assert_equal [[7, 'Cyd']], Writer.pluck(:id, :name)
  end

  def test_lock_and_savepoint
    @writer.reload.with_lock do
      labels = Array.new(2) { Label.create_or_find_by!(name: 'sea') }
      @writer.update!(name: labels.uniq.map(&:name).join)
    end
    assert_equal 'sea', Writer.find(7).name
  end
end
